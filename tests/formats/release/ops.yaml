- op : gate
  args : (Tensor x, Tensor y, float beta = 1.0f)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : gate
  inplace : (x -> out)
  backward : gate_grad

- op : cube
  args : (Tensor x, Tensor scale)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : cube
  backward : cube_grad

- op : surprise
  args : (Tensor x, Tensor label)
  output : Tensor(out)
  infer_meta :
    func : FormulaInferMeta
  kernel :
    func : surprise
  backward : surprise_grad

- op : centroid
  args : (Tensor x, int axis = -1)
  output : Tensor(out)
  infer_meta :
    func : FormulaInferMeta
  kernel :
    func : centroid
  backward : centroid_grad

- op : normalize
  args : (Tensor x, Tensor weight)
  output : Tensor(out)
  infer_meta :
    func : FormulaInferMeta
  kernel :
    func : normalize
  optional : weight
  backward : normalize_grad

- op : swap_pairs
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : FormulaInferMeta
  kernel :
    func : swap_pairs
  backward : swap_pairs_grad

- op : softmax
  args : (Tensor x, int axis)
  output : Tensor(out)
  infer_meta :
    func : SoftmaxInferMeta
  kernel :
    func : softmax
  backward : softmax_grad

- op : gated_product
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : gated_product
  backward : gated_product_grad

- op : add_n
  args : (Tensor[] inputs)
  output : Tensor(out)
  invoke : add_n_impl(inputs)
  backward : add_n_grad
