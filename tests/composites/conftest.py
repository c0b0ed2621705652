import pytest

from support import make_project


def _entries(signature, has_gradient):
    """Returns the entries of `name (args) -> outputs`, with derived infer-meta and gradient."""
    head, outputs = signature.split(" -> ")
    name, args = head.split(" ", 1)
    rule = "  infer_meta : {func: CompositeInferMeta}\n"
    text = (
        f"- op : {name}\n  args : {args}\n  output : {outputs}\n{rule}  kernel : {{func: {name}}}\n"
    )
    if not has_gradient:
        return text
    items = args[1:-1].split(", ")
    tensors = [item for item in items if item.startswith("Tensor")]
    incoming = [output.replace("(", " ").replace(")", "_grad") for output in outputs.split(", ")]
    saved = ", ".join([*tensors, *incoming, *items[len(tensors) :]])
    gradients = ", ".join("{}({}_grad)".format(*tensor.split()) for tensor in tensors)
    return (
        f"{text}  backward : {name}_grad\n- backward_op : {name}_grad\n  forward : {signature}\n"
        f"  args : ({saved})\n  output : {gradients}\n{rule}  kernel : {{func: {name}_grad}}\n"
    )


@pytest.fixture(scope="session")
def composites(tmp_path_factory):
    """Generates a package from kernels and their signatures, with or without gradients."""

    def build(kernels, *signatures, gradients=True, name=None, more=""):
        yaml = "".join(_entries(signature, gradients) for signature in signatures) + more
        return make_project(tmp_path_factory.mktemp("composites"), yaml, "", kernels, name)

    return build
