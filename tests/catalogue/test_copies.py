from family import Family


class TestCopies(Family):
    names = """
        assign channel_shuffle concat diag diag_embed fill_diagonal fill_diagonal_tensor frame
        pad pixel_shuffle pixel_unshuffle roll set_value_with_tensor stack temporal_shift tile
        tril triu is_empty numel shape
    """

    def call_paddle(self, paddle, name, args):
        if name == "fill_diagonal" and args["x"].ndim > 2:
            # Paddle's Python function passes this, without which the kernel stops too early.
            args = args | {"wrap": True}
        return super().call_paddle(paddle, name, args)
