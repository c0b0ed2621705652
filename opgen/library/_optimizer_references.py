"""NumPy references and samples for optimizer updates and loss scaling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgen import Meta
from opgen.language import dtypes

Array = Any
Values = tuple[Any, ...]
Shape = tuple[int, ...]
Sample = Callable[[np.random.Generator, Shape, Any], dict[str, Any]]

SIGNED, POSITIVE, SMALL, POWER = (-1, 1), (0.5, 1.5), (-0.5, 0.5), (0.1, 0.5)


def sampler(state: dict[str, tuple[float, float]], scalars: list[str], **choices: Any) -> Sample:
    """Returns a function that draws `state` from its ranges, and attributes from their lists."""

    def sample(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> dict[str, Any]:
        narrow = Meta((), dtype).dtype
        wide = dtypes.computed_as(narrow.name)

        def draw(bounds: tuple[float, float], shape: tuple[int, ...], dtype: Any) -> Array:
            return np.asarray(rng.uniform(*bounds, shape)).astype(dtype)

        args = {name: values[rng.integers(len(values))] for name, values in choices.items()}
        args |= {name: draw(bounds, shape, wide) for name, bounds in state.items()}
        args |= {name: draw((0.1, 0.5), (1,), wide) for name in ("learning_rate", *scalars)}
        master = draw(SIGNED, shape, wide)
        has_master = wide != narrow.name and bool(rng.random() < 0.75)
        return args | {
            "param": master.astype(narrow),
            "grad": draw(SIGNED, shape, narrow),
            "master_param": master if has_master else None,
            "multi_precision": has_master,
        }

    return sample


def without_master(sample: Sample) -> Sample:
    def plain(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
        args = sample(rng, shape, dtype)
        return {k: v for k, v in args.items() if k not in ("master_param", "multi_precision")}

    return plain


def _shapes(shape: Shape) -> list[Shape]:
    return [shape, shape[-1:], shape]


def merged(sample: Sample) -> Sample:
    """Returns a sample with a list of three for each tensor. It has the first one's attributes."""

    def lists(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
        first, *others = (sample(rng, own, dtype) for own in _shapes(shape))
        for args in others:
            wide = args["learning_rate"].dtype
            args["master_param"] = args["param"].astype(wide)
        tensors = (name for name, value in first.items() if isinstance(value, np.ndarray))
        args = first | {name: [each[name] for each in (first, *others)] for name in tensors}
        if rng.random() < 0.25:
            del args["learning_rate"][1:]
        return args

    return lists


def _by_item(reference: Callable[..., Values], count: int, *args: Any) -> Values:
    """Applies a reference to each item of the lists among its arguments."""
    steps = [
        reference(*(arg[k % len(arg)] if isinstance(arg, list) else arg for arg in args))
        for k in range(count)
    ]
    return tuple(None if items[0] is None else list(items) for items in zip(*steps, strict=True))


def sgd(param: Array, rate: Array, grad: Array, master: Array, mixed: bool) -> Values:
    new = (master if mixed else param) - rate.item() * grad
    return new, new if mixed else None


def momentum(*args: Any) -> Values:
    param, grad, velocity, rate, master, mu, nesterov, method, coeff, mixed, rescale = args
    old = master if mixed else param
    grad = rescale * grad + (coeff * old if method else 0)
    velocity = mu * velocity + grad
    new = old - rate.item() * (grad + mu * velocity if nesterov else velocity)
    return new, velocity, new if mixed else None


def merged_momentum(*args: Any) -> Values:
    methods, coeffs = list(args[7]) or "", list(args[8]) or 0
    return _by_item(momentum, len(args[0]), *args[:7], methods, coeffs, *args[9:])


def to_merged_momentum(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    modes = {"mu": [0.9], "use_nesterov": [False, True], "rescale_grad": [1.0, 0.5]}
    args = merged(sampler({"velocity": SIGNED}, [], **modes))(rng, shape, dtype)
    decays = {"regularization_method": ["l2_decay", "", "l2_decay"]}
    return args | decays | {"regularization_coeff": [0.125, 2.0, 0.5]} if rng.integers(2) else args


def asgd(*args: Any) -> Values:
    param, grad, rate, total, oldest, count, master, mixed = args
    total = total + (grad - oldest)
    new = (master if mixed else param) - rate.item() * (total / count.item())
    return new, total, grad, new if mixed else None


def rprop(*args: Any) -> Values:
    param, grad, previous, size, master, limits, etas, mixed = args
    agreement = np.sign(grad) * np.sign(previous)
    size = np.clip(size * np.select([agreement < 0, agreement > 0], list(etas), 1), *limits)
    grad = grad * (agreement >= 0) + 0
    new = (master if mixed else param) - np.sign(grad) * size
    return new, grad, size, new if mixed else None


def to_rprop(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    args = sampler({"prev": SIGNED, "size": POWER}, [])(rng, shape, dtype)
    size = args.pop("size")
    for name in ("prev", "grad"):
        args[name][rng.random(shape) < 0.1] = 0
    pairs = {"learning_rate_range": (0.125, 0.5), "etas": (0.5, 1.25)}
    return args | {k: np.array(v, size.dtype) for k, v in pairs.items()} | {"learning_rate": size}


def adagrad(*args: Any) -> Values:
    param, grad, moment, rate, master, epsilon, mixed = args
    moment = moment + grad**2
    new = (master if mixed else param) - rate.item() * grad / (np.sqrt(moment) + epsilon)
    return new, moment, new if mixed else None


def decayed_adagrad(*args: Any) -> Values:
    param, grad, moment, rate, decay, epsilon = args
    moment = moment + (1 - decay) * (grad**2 - moment)
    return param - rate.item() * grad / (np.sqrt(moment) + epsilon), moment


def adadelta(*args: Any) -> Values:
    param, grad, of_grads, of_steps, rate, master, rho, epsilon, mixed = args
    of_grads = of_grads + (1 - rho) * (grad**2 - of_grads)
    step = grad * np.sqrt(of_steps + epsilon) / np.sqrt(of_grads + epsilon)
    new = (master if mixed else param) - rate.item() * step
    return new, of_grads, of_steps + (1 - rho) * (step**2 - of_steps), new if mixed else None


def ftrl(*args: Any) -> Values:
    param, squares, linear, grad, rate, l1, l2, power = args
    before, after = np.longdouble(1) * squares, np.longdouble(1) * grad**2 + squares
    linear = linear + grad - param * (after**-power - before**-power) / rate.item()
    excess = np.maximum(np.abs(linear) - l1 - 1e-10, 0)
    return -np.sign(linear) * excess / (after**-power / rate.item() + 2 * l2 + 2e-10), after, linear


def ftrl_tolerance(*args: Any) -> tuple[int, Any]:
    """Counts ulp of the largest term of the linear accumulator, whose terms may cancel."""
    param, squares, _, grad, rate, _, _, power = args
    growth = ((grad**2 + squares) ** -power - squares**-power) / rate.item()
    return 4, np.maximum(np.abs(param * growth), 1)


def rmsprop(*args: Any) -> Values:
    param, square, grad, moment, rate, mean, master, epsilon, decay, mu, centered, mixed = args
    square = square + (1 - decay) * (grad**2 - square)
    mean = mean + (1 - decay) * (grad - mean) if centered else 0
    variance = square - mean**2
    moment = mu * moment + rate.item() * grad / np.sqrt(variance + epsilon)
    new = (master if mixed else param) - moment
    return new, moment, square, mean if centered else None, new if mixed else None


def adamax(*args: Any) -> Values:
    param, grad, rate, moment, norm, power, master, beta1, beta2, epsilon, mixed = args
    moment = moment + (1 - beta1) * (grad - moment)
    norm = np.maximum(np.abs(grad), beta2 * norm + epsilon)
    new = (master if mixed else param) - rate.item() * (moment / (1 - power.item())) / norm
    return new, moment, norm, new if mixed else None


def adamw(*args: Any) -> Values:
    param, grad, rate, first, second, largest, power1, power2, master, skip = args[:10]
    beta1, beta2, epsilon, ratio, coeff, decays, _, _, mixed, is_global, amsgrad = args[10:]
    results = param, first, second, largest, power1, power2, master
    if skip is None or not skip.item():
        first = first + (1 - beta1) * (grad - first)
        second = second + (1 - beta2) * (grad**2 - second)
        largest = np.maximum(largest, second) if amsgrad else second
        direction = first / (1 - power1.item()) / (np.sqrt(largest / (1 - power2.item())) + epsilon)
        old = master if mixed else param
        new = old - rate.item() * ratio * (direction + (coeff * old if decays else 0))
        results = new, first, second, largest, power1 * beta1, power2 * beta2, new
    is_written = True, True, True, amsgrad, not is_global, not is_global, mixed
    return tuple(result if on else None for result, on in zip(results, is_written, strict=True))


def adam(*args: Any) -> Values:
    return adamw(*args[:13], 1, 0, False, *args[13:])


def merged_adam(*args: Any) -> Values:
    return _by_item(adam, len(args[0]), *args[:9], None, *args[9:12], False, 0, *args[12:])


def lamb(*args: Any) -> Values:
    param, grad, rate, first, second, power1, power2, master, skip = args[:9]
    decay, beta1, beta2, epsilon, always, mixed = args[9:]
    if skip is not None and skip.item():
        return param, first, second, power1, power2, master if mixed else None
    first = first + (1 - beta1) * (grad - first)
    second = second + (1 - beta2) * (grad**2 - second)
    old = master if mixed else param
    step = first / (1 - power1.item()) / (np.sqrt(second / (1 - power2.item())) + epsilon)
    step = step + decay * old
    if (always or decay > 0) and old.any() and step.any():
        step = step * np.linalg.norm(old.ravel()) / np.linalg.norm(step.ravel())
    new = old - rate.item() * step
    return new, first, second, power1 * beta1, power2 * beta2, new if mixed else None


def nadam(*args: Any) -> Values:
    param, grad, rate, decayed, power2, product, first, second, master = args[:9]
    beta1, beta2, epsilon, decay, mixed = args[9:]
    now, then = (beta1 - beta1 / 2 * (decayed * 0.96**steps) ** decay for steps in (1, 2))
    first = first + (1 - beta1) * (grad - first)
    second = second + (1 - beta2) * (grad**2 - second)
    size = rate.item() / (np.sqrt(second / (1 - power2 * beta2)) + epsilon)
    new = (master if mixed else param) - size * grad * (1 - now) / (1 - product * now)
    new = new - size * first * then / (1 - product * now * then)
    return new, decayed * 0.96, power2 * beta2, product * now, first, second, new if mixed else None


def radam(*args: Any) -> Values:
    param, grad, rate, power1, power2, rho, first, second, master = args[:9]
    beta1, beta2, epsilon, mixed = args[9:]
    # After t steps, rho holds t * beta2**t / (1 - beta2**t).
    rho = (rho * (1 - power2) + power2) * beta2 / (1 - power2 * beta2)
    first = first + (1 - beta1) * (grad - first)
    second = second + (1 - beta2) * (grad**2 - second)
    longest = (1 + beta2) / (1 - beta2)
    length = longest - 2 * rho
    variance = np.abs(
        (length - 4) / (longest - 4) * (length - 2) / (longest - 2) * longest / length
    )
    factor = np.sqrt(variance * (1 - power2 * beta2)) / (np.sqrt(second) + epsilon)
    step = first / (1 - power1 * beta1) * np.where(length > 5, factor, 1)
    new = (master if mixed else param) - rate.item() * step
    return new, power1 * beta1, power2 * beta2, rho, first, second, new if mixed else None


def to_radam(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    """Draws the state after some steps, which are too few to rectify by or are enough."""
    modes = {"beta1": [0.9, 0.5], "beta2": [0.875], "epsilon": [1e-8, 0.1]}
    args = sampler({"moment1": SIGNED, "moment2": POSITIVE}, [], **modes)(rng, shape, dtype)
    steps = int(rng.choice([1, 3, 9, 30]))
    power = args["beta2"] ** steps
    state = {"beta1_pow": args["beta1"] ** steps, "beta2_pow": power}
    state["rho"] = steps * power / (1 - power)
    return args | {k: np.full_like(args["moment1"], value) for k, value in state.items()}


def check_finite_and_unscale(x: list[Array], scale: Array) -> Values:
    out = [item / scale.item() for item in x]
    return out, np.array([not all(np.isfinite(item).all() for item in out)])


def _gradients(rng: np.random.Generator, shape: Shape, dtype: Any) -> tuple[list[Array], Any]:
    """Returns tensors of which one may not be finite, and the dtype of their scale."""
    x = [np.array(rng.uniform(-64, 64, own)).astype(dtype) for own in _shapes(shape)]
    if x[-1].size:
        x[-1].flat[rng.integers(x[-1].size)] = rng.choice([1, 2, 3, np.inf, -np.inf, np.nan])
    return x, dtypes.computed_as(Meta((), dtype).dtype_name)


def to_unscale(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    x, wide = _gradients(rng, shape, dtype)
    return {"x": x, "scale": np.array([rng.choice([3, 128])], wide)}


def update_loss_scaling(*args: Any) -> Values:
    x, found, scale, good, bad, good_limit, bad_limit, up, down, stops = args
    x = [np.zeros_like(item) for item in x] if found.item() else x
    if stops:
        return x, scale, good, bad
    if found.item():
        is_due = bad.item() + 1 == bad_limit
        scale = np.maximum(scale * down, 1) if is_due else scale
        return x, scale, good * 0, (bad + 1) * (not is_due)
    is_due = good.item() + 1 == good_limit
    return x, scale * up if is_due else scale, (good + 1) * (not is_due), bad * 0


def to_update_scaling(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    x, wide = _gradients(rng, shape, dtype)
    return {
        "x": x,
        "found_infinite": rng.random(1) < 0.5,
        "prev_loss_scaling": np.array([rng.choice([1.5, 1024])], wide),
        "in_good_steps": rng.integers(1, 3, 1, np.int32),
        "in_bad_steps": rng.integers(0, 2, 1, np.int32),
        "incr_every_n_steps": 3,
        "decr_every_n_nan_or_inf": 2,
        "incr_ratio": 2.0,
        "decr_ratio": 0.5,
        "stop_update": bool(rng.random() < 0.2),
    }
