- op : gate
  args : (Tensor x, Tensor y, float beta = 1.0f)
  output : Tensor(out)
  infer_meta : {func : ElementwiseInferMeta, param : [x, y]}
  kernel : {func : gate}
  inplace : (x -> out)
  backward : gate_grad

- op : log_total
  args : (Tensor x, IntArray axis = {}, bool keepdim = false)
  output : Tensor(out)
  infer_meta : {func : Reduced}
  kernel : {func : log_total}
  backward : log_total_grad

- op : average
  args : (Tensor x, IntArray axis = {}, bool keepdim = false)
  output : Tensor(out)
  infer_meta : {func : Reduced}
  kernel : {func : average}
  backward : average_grad

- op : first_peak
  args : (Tensor x, IntArray axis = {}, bool keepdim = false)
  output : Tensor(out)
  infer_meta : {func : Positions}
  kernel : {func : first_peak}

- op : norm
  args : (Tensor x, Tensor weight, Tensor bias, float epsilon = 1e-5)
  output : Tensor(out), Tensor(mean)
  infer_meta : {func : WithRows, param : [x]}
  kernel : {func : norm}
  optional : weight, bias
  intermediate : mean
  backward : norm_grad

- op : surprise
  args : (Tensor x, Tensor label)
  output : Tensor(out)
  infer_meta : {func : Rows, param : [x]}
  kernel : {func : surprise}
  backward : surprise_grad

- op : product_of
  args : (Tensor[] factors)
  output : Tensor(out)
  infer_meta : {func : First}
  kernel : {func : product_of}
  backward : product_of_grad

- op : times
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta : {func : ElementwiseInferMeta}
  kernel : {func : times}
  backward : times_grad

- op : flip_sign
  args : (Tensor x)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : flip_sign}
  backward : flip_sign_grad

- op : running_total
  args : (Tensor x)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : running_total}
  backward : running_total_grad

- op : descend_
  args : (Tensor param, Tensor grad, Tensor steps, float rate)
  output : Tensor(param_out), Tensor(steps_out)
  infer_meta : {func : Both, param : [param, steps]}
  kernel : {func : descend}
  inplace : (param -> param_out), (steps -> steps_out)
