- backward_op : bias_gelu_gate_grad
  forward : bias_gelu_gate (Tensor x, Tensor gate, Tensor bias) -> Tensor(out)
  args : (Tensor x, Tensor gate, Tensor bias, Tensor out_grad)
  output : Tensor(x_grad), Tensor(gate_grad), Tensor(bias_grad)
  infer_meta :
    func : GeneralTernaryGradInferMeta
    param : [x, gate, bias]
  kernel :
    func : bias_gelu_gate_grad
