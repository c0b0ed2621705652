- backward_op : gate_grad
  forward : gate (Tensor x, Tensor y, float beta) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, float beta)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : GeneralBinaryGradInferMeta
    param : [x, y]
  kernel :
    func : gate_grad

- backward_op : cube_grad
  forward : cube (Tensor x, Tensor scale) -> Tensor(out)
  args : (Tensor x, Tensor scale, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : cube_grad

- backward_op : surprise_grad
  forward : surprise (Tensor x, Tensor label) -> Tensor(out)
  args : (Tensor x, Tensor label, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : surprise_grad

- backward_op : centroid_grad
  forward : centroid (Tensor x, int axis) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, int axis)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : centroid_grad
  no_need_buffer : x

- backward_op : normalize_grad
  forward : normalize (Tensor x, Tensor weight) -> Tensor(out)
  args : (Tensor x, Tensor weight, Tensor out_grad)
  output : Tensor(x_grad), Tensor(weight_grad)
  infer_meta :
    func : GeneralBinaryGradInferMeta
    param : [x, weight]
  kernel :
    func : normalize_grad
  optional : weight

- backward_op : swap_pairs_grad
  forward : swap_pairs (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : swap_pairs_grad

- backward_op : softmax_grad
  forward : softmax (Tensor x, int axis) -> Tensor(out)
  args : (Tensor out, Tensor out_grad, int axis)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [out]
  kernel :
    func : softmax_grad

- backward_op : gated_product_grad
  forward : gated_product (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : GeneralBinaryGradInferMeta
    param : [x, y]
  kernel :
    func : gated_product_grad

- backward_op : add_n_grad
  forward : add_n (Tensor[] inputs) -> Tensor(out)
  args : (Tensor[] inputs, Tensor out_grad)
  output : Tensor[](inputs_grad){inputs.size()}
  infer_meta :
    func : UnchangedMultiInferMeta
    param : [inputs]
  kernel :
    func : add_n_grad
  no_need_buffer : inputs
