- backward_op : margin_grad
  forward : margin (Tensor x, Tensor label, Tensor weight) -> Tensor(out)
  args : (Tensor x, Tensor label, Tensor weight, Tensor out_grad)
  output : Tensor(x_grad), Tensor(weight_grad)
  infer_meta :
    func : GeneralBinaryGradInferMeta
    param : [x, weight]
  kernel :
    func : margin_grad
