- backward_op : gate_grad
  forward : gate (Tensor x, Tensor y, float beta) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, float beta)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : GeneralBinaryGradInferMeta
    param : [x, y]
  kernel :
    func : gate_grad

- backward_op : bias_gelu_residual_grad
  forward : bias_gelu_residual (Tensor x, Tensor bias, Tensor residual) -> Tensor(out)
  args : (Tensor x, Tensor bias, Tensor residual, Tensor out_grad)
  output : Tensor(x_grad), Tensor(bias_grad), Tensor(residual_grad)
  infer_meta :
    func : GeneralTernaryGradInferMeta
    param : [x, bias, residual]
  kernel :
    func : bias_gelu_residual_grad

- backward_op : gaussian_loss_grad
  forward : gaussian_loss (Tensor x, Tensor mean, Tensor log_variance) -> Tensor(out)
  args : (Tensor x, Tensor mean, Tensor log_variance, Tensor out_grad)
  output : Tensor(x_grad), Tensor(mean_grad), Tensor(log_variance_grad)
  infer_meta :
    func : GeneralTernaryGradInferMeta
    param : [x, mean, log_variance]
  kernel :
    func : gaussian_loss_grad
