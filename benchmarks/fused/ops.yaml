- op : gate
  args : (Tensor x, Tensor y, float beta = 1.0f)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : gate
  backward : gate_grad

- op : bias_gelu_residual
  args : (Tensor x, Tensor bias, Tensor residual)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, bias, residual]
  kernel :
    func : bias_gelu_residual
  backward : bias_gelu_residual_grad

- op : gaussian_loss
  args : (Tensor x, Tensor mean, Tensor log_variance)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, mean, log_variance]
  kernel :
    func : gaussian_loss
  backward : gaussian_loss_grad
