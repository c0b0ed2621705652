from family import Family


class TestViews(Family):
    names = """
        as_complex as_real as_strided broadcast_tensors crop diagonal expand expand_as flatten
        flip meshgrid reshape reverse slice split split_with_num squeeze strided_slice
        tensor_unfold transpose unbind unsqueeze unstack view_dtype view_shape
    """

    def call_paddle(self, paddle, name, args):
        """Paddle's Python functions fill in some defaults that its kernels lack."""
        x = next(iter(args.values()))
        if name in ("split", "split_with_num"):
            args = args | {"axis": args["axis"] % x.ndim}
        elif name == "unstack":
            args = args | {"num": x.shape[args["axis"]]}
        elif name == "crop":
            args = args | {
                "shape": args["shape"] or [-1] * 3,
                "offsets": args["offsets"] or [0] * 3,
            }
        elif name == "reverse" and not args["axis"]:
            name = "flip"
        return super().call_paddle(paddle, name, args)

    def differs_from_paddle(self, name, args):
        return "gradients" if name in ("as_strided", "tensor_unfold") else None
