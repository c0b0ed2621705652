- backward_op : gate_grad
  forward : gate (Tensor x, Tensor y, float beta) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, float beta)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta : {func : GeneralBinaryGradInferMeta, param : [x, y]}
  kernel : {func : gate_grad}

- backward_op : log_total_grad
  forward : log_total (Tensor x, IntArray axis, bool keepdim) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray axis, bool keepdim)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : log_total_grad}

- backward_op : average_grad
  forward : average (Tensor x, IntArray axis, bool keepdim) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray axis, bool keepdim)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : average_grad}
  no_need_buffer : x

- backward_op : norm_grad
  forward : norm (Tensor x, Tensor weight, Tensor bias, float epsilon) -> Tensor(out), Tensor(mean)
  args : (Tensor x, Tensor weight, Tensor bias, Tensor mean, Tensor out_grad, float epsilon)
  output : Tensor(x_grad), Tensor(weight_grad), Tensor(bias_grad)
  infer_meta : {func : Three, param : [x, weight, bias]}
  kernel : {func : norm_grad}
  optional : weight, bias
  no_need_buffer : bias

- backward_op : surprise_grad
  forward : surprise (Tensor x, Tensor label) -> Tensor(out)
  args : (Tensor x, Tensor label, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : surprise_grad}

- backward_op : product_of_grad
  forward : product_of (Tensor[] factors) -> Tensor(out)
  args : (Tensor[] factors, Tensor out_grad)
  output : Tensor[](factors_grad){factors.size()}
  infer_meta : {func : Each, param : [factors]}
  kernel : {func : product_of_grad}

- backward_op : times_grad
  forward : times (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta : {func : GeneralBinaryGradInferMeta, param : [x, y]}
  kernel : {func : times_grad}

- backward_op : flip_sign_grad
  forward : flip_sign (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  invoke : flip_sign(out_grad)

- backward_op : running_total_grad
  forward : running_total (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : running_total_grad}
