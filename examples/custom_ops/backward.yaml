- backward_op : custom_add_grad
  forward : custom_add (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : custom_add_grad
  optional : y
  no_need_buffer : x, y

- backward_op : custom_add_vec_grad
  forward : custom_add_vec (Tensor x, Tensor[] y) -> Tensor(out)
  args : (Tensor x, Tensor[] y, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : custom_add_vec_grad
  optional : y
  no_need_buffer : x, y

- backward_op : custom_optional_inplace_add_grad
  forward : custom_optional_inplace_add (Tensor x, Tensor y) -> Tensor(out_x), Tensor(out_y)
  args : (Tensor x, Tensor y, Tensor out_x_grad, Tensor out_y_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : InplaceAddInferMeta
    param : [x, y]
  kernel :
    func : custom_optional_inplace_add_grad
  optional : y, out_y_grad, y_grad
  no_need_buffer : x, y
  inplace : (out_y_grad -> y_grad)

- backward_op : custom_optional_inplace_add_vec_grad
  forward : custom_optional_inplace_add_vec (Tensor x, Tensor[] y) -> Tensor(out_x), Tensor[](out_y)
  args : (Tensor x, Tensor[] y, Tensor out_x_grad, Tensor[] out_y_grad)
  output : Tensor(x_grad), Tensor[](y_grad){y.size()}
  infer_meta :
    func : InplaceAddVecInferMeta
    param : [x, y]
  kernel :
    func : custom_optional_inplace_add_vec_grad
  optional : y, out_y_grad, y_grad
  no_need_buffer : x, y
  inplace : (out_y_grad -> y_grad)
