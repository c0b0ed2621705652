import numpy as np

from family import Family


class TestCreation(Family):
    names = """
        arange empty empty_like eye fill full full_ full_like linspace logspace ones ones_like
        sequence_mask tril_indices triu_indices zeros zeros_like
    """
    unrepeatable = ("empty", "empty_like")
    not_on_dask = ("arange", "linspace", "logspace")

    def calls(self, subject):
        for args in super().calls(subject):
            # full_ cannot resize its target.
            output = "output" in args and np.zeros(args["shape"], args["dtype"])
            yield args | {"output": output} if "output" in args else args

    def call_paddle(self, paddle, name, args):
        if name == "logspace":
            args = args | {"num": args["num"].astype("int32")}
        return super().call_paddle(paddle, name, args)

    def differs_from_paddle(self, name, args):
        return "values" if args.get("max_len") == 0 else None
