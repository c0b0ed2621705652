- op : custom_add
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : CustomAddInferMeta
  kernel :
    func : custom_add
  optional : y
  backward : custom_add_grad

- op : custom_add_vec
  args : (Tensor x, Tensor[] y)
  output : Tensor(out)
  infer_meta :
    func : CustomAddVecInferMeta
  kernel :
    func : custom_add_vec
  optional : y
  backward : custom_add_vec_grad

- op : custom_optional_inplace_add
  args : (Tensor x, Tensor y)
  output : Tensor(out_x), Tensor(out_y)
  infer_meta :
    func : InplaceAddInferMeta
  kernel :
    func : custom_optional_inplace_add
  optional : y, out_y
  inplace : (y -> out_y)
  backward : custom_optional_inplace_add_grad

- op : custom_optional_inplace_add_vec
  args : (Tensor x, Tensor[] y)
  output : Tensor(out_x), Tensor[](out_y){y.size()}
  infer_meta :
    func : InplaceAddVecInferMeta
  kernel :
    func : custom_optional_inplace_add_vec
  optional : y, out_y
  inplace : (y -> out_y)
  backward : custom_optional_inplace_add_vec_grad
