- op : gate
  args : (Tensor x, Tensor y, float beta = 1.0f, str mode = "soft")
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : gate
  optional : y
  inplace : (x -> out)

- op : swish
  args : (Tensor x)
  output : Tensor(out)
  invoke : gate(x, x, 1.0f)

- op : margin
  args : (Tensor x, Tensor label, Tensor weight)
  output : Tensor(out)
  infer_meta :
    func : RowsMeta
    param : [x]
  kernel :
    func : margin
    data_type : x
  backward : margin_grad

- op : blend
  args : (Tensor[] xs)
  output : Tensor(out)
  infer_meta :
    func : FirstMeta
  kernel :
    func : blend
