- op : bias_gelu_gate
  args : (Tensor x, Tensor gate, Tensor bias)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : bias_gelu_gate
  backward : bias_gelu_gate_grad
