"""Networks as plain data, so that a file holds numbers and never code."""

from typing import Any, NoReturn

import torch
from torch import nn

from vsa.backends import HostArray, to_numpy
from vsa.csps.networks import Classifier, LinearHost, ResNet, UNet
from vsa.storage import FileFormatError

_ARCHITECTURES: dict[str, type[nn.Module]] = {
    "unet": UNet,
    "linear": LinearHost,
    "classifier": Classifier,
    "resnet": ResNet,
    "identity": nn.Identity,
}


class SavedWeights(nn.Module):
    """What stands in a loaded half for a network of the user's own, whose code no file holds."""

    def __init__(self, weights: dict[str, HostArray]) -> None:
        super().__init__()
        self.weights = weights

    def into[Network: nn.Module](self, network: Network) -> Network:
        """Fill a network of the saved architecture with the weights, and return it."""
        set_weights(network, self.weights)
        return network.eval()

    def forward(self, *_: object) -> NoReturn:
        raise ValueError(
            "the file has only the weights of your own network; put them back with, for example, "
            "host.network = host.network.into(YourNetwork())"
        )


def get_weights(network: nn.Module) -> dict[str, HostArray]:
    if isinstance(network, SavedWeights):
        return network.weights
    return {name: to_numpy(tensor) for name, tensor in network.state_dict().items()}


def set_weights(network: nn.Module, weights: dict[str, HostArray], assign: bool = False) -> None:
    tensors = {name: torch.tensor(values) for name, values in weights.items()}
    for name, own in network.state_dict().items():
        if tensors.get(name, own).is_floating_point() != own.is_floating_point():
            raise ValueError(f"the saved {name!r} is damaged: it cannot be {weights[name].dtype}")
    try:
        network.load_state_dict(tensors, assign=assign)
    except RuntimeError as error:
        raise ValueError(f"the saved weights are for another network: {error}") from error


def describe(network: nn.Module) -> dict[str, Any]:
    """A network as `vsa.save` takes it."""
    name = next((name for name, cls in _ARCHITECTURES.items() if type(network) is cls), None)
    arguments = getattr(network, "arguments", {}) if name else {}
    return {"architecture": name, "arguments": arguments, "weights": get_weights(network)}


def rebuild(saved: dict[str, Any]) -> nn.Module:
    """The network that `describe` described, on the CPU."""
    name, arguments = saved["architecture"], saved["arguments"]
    if name is None:
        return SavedWeights(saved["weights"])
    if name not in _ARCHITECTURES:
        raise FileFormatError(f"the file holds a {name!r} network, which needs a newer vsa")
    if len(arguments.get("widths", ())) * max(1, arguments.get("depth", 1)) > len(saved["weights"]):
        raise FileFormatError("the file asks for more layers than it has weights for")
    with torch.device("meta"):  # So that it takes no more memory than the file has weights for.
        network = _ARCHITECTURES[name](**arguments)
    set_weights(network, saved["weights"], assign=True)
    return network.eval()
