"""What torchvision's and timm's models, transforms and data sets are made of."""

from __future__ import annotations

import re
import sys
import types
from typing import Any

from trainwatch.libraries.pytorch import children
from trainwatch.libraries.static import class_dict, fields, lineage, mro

Path = tuple[str, ...]  # the way to a layer, such as `("classifier", "6")`

TRANSFORMS = "torchvision.transforms"
COMPOSE_V2 = "torchvision.transforms.v2.Compose"
COMPOSES = ("torchvision.transforms.Compose", COMPOSE_V2)
IMAGE_FOLDER = "torchvision.datasets.ImageFolder"
WEIGHTS = "torchvision.models.WeightsEnum"
DETECTION = "torchvision.models.detection"
DETECTORS = tuple(
    f"{DETECTION}.{name}" for name in ("generalized_rcnn.GeneralizedRCNN", "RetinaNet", "ssd.SSD", "FCOS")
)
OVERWRITES = ("_ovewrite_named_param", "_ovewrite_value_param")  # they hold a builder's arguments to its weights

# timm's models say where their last layer is. torchvision's do not.
_HEADS = {
    **dict.fromkeys(("ResNet", "GoogLeNet", "Inception3", "RegNet", "ShuffleNetV2", "VideoResNet"), "fc"),
    **dict.fromkeys(("EfficientNet", "MobileNetV2", "MNASNet", "SqueezeNet"), "classifier.1"),
    **dict.fromkeys(("VGG", "AlexNet"), "classifier.6"),
    **dict.fromkeys(("DeepLabV3", "FCN"), "classifier.4"),
    "DenseNet": "classifier",
    "ConvNeXt": "classifier.2",
    "MobileNetV3": "classifier.3",
    "MaxVit": "classifier.5",
    "VisionTransformer": "heads.head",
    "SwinTransformer": "head",
    "LRASPP": "classifier.high_classifier",
}
# What the last layer takes, where the layers before it in the head change the width.
_HIDDEN_WIDTHS = {"torchvision.VGG": (4096,), "torchvision.AlexNet": (4096,), "torchvision.MobileNetV3": (1024, 1280)}
HEAD_NAMES = ("fc", "_fc", "classifier", "head", "heads", "last_linear", "classif", "linear")  # in any library
IMAGENET_CLASSES = (1000, 1001, 11821, 21841, 21843)
INCEPTION_SIDE = 299


def head_path(model: Any) -> Path:
    """Where the library has put the last layer; empty for any other value."""
    if not is_timm(model):
        return head_path_in(type(model))
    settings = fields(model).get("pretrained_cfg") or fields(model).get("default_cfg")
    named = settings.get("classifier") if type(settings) is dict else None
    named = named[0] if type(named) in (tuple, list) and named else named
    return tuple(named.split(".")) if type(named) is str else ()


def head_path_in(cls: Any) -> Path:
    """For a class of torchvision."""
    names = (name.removeprefix("torchvision.") for name in lineage(cls) if name.startswith("torchvision."))
    return next((tuple(_HEADS[name].split(".")) for name in names if name in _HEADS), ())


def is_timm(model: Any) -> bool:
    return any(name.startswith("timm.") for name in lineage(type(model)))


def has_timm(model: Any, depth: int = 3) -> bool:
    """Whether it is one of timm's models, or is built around one."""
    layers = children(model).values() if depth and "timm" in sys.modules else ()
    return is_timm(model) or any(has_timm(layer, depth - 1) for layer in layers)


def timm_writes(weight: Any) -> int:
    """How often timm writes a weight to initialise it: its truncated normal takes five operations."""
    return 6 if weight.dim() > 1 else 3


def returns_feature_maps(model: Any) -> bool:
    return any(re.fullmatch(r"timm\.(Feature\w+Net|\w+Features)", name) for name in lineage(type(model)))


def hidden_widths(model: Any) -> tuple[int, ...]:
    return next((_HIDDEN_WIDTHS[name] for name in lineage(type(model)) if name in _HIDDEN_WIDTHS), ())


def knows_attribute(model: Any, name: str) -> bool:
    """Whether any method of its class has this name in it."""
    members = (member for cls in mro(type(model)) for member in class_dict(cls).values())
    return any(name in each.__code__.co_names for each in members if type(each) is types.FunctionType)


def model_names(library: str) -> list[str]:
    """Those that `create_model` or `get_model` takes."""
    module, table = ("timm.models._registry", "_model_entrypoints")
    if library == "torchvision":
        module, table = "torchvision.models._api", "BUILTIN_MODELS"
    return list(fields(sys.modules.get(module)).get(table, ()))


def listed_file(dataset: Any, index: Any) -> Any:
    """The path of an `ImageFolder`'s sample, which no line of the user's names; None for any other dataset."""
    samples = fields(dataset).get("samples") if "torchvision.DatasetFolder" in lineage(type(dataset)) else None
    sample = samples[index] if type(samples) is list and type(index) is int and index < len(samples) else None
    return sample[0] if type(sample) is tuple and sample else None


def decoded_by(variables: Any) -> Any:
    """From a frame of an `ImageFolder`: what its loader has made of the file, if it has got so far."""
    is_folder = "torchvision.DatasetFolder" in lineage(type(variables.get("self")))
    return variables.get("sample") if is_folder else None


def running_step(variables: Any) -> tuple[Any, Any]:
    """From the frame of a `Compose`: the step that runs, and the image that it was given."""
    if "t" in variables:
        return variables["t"], variables.get("img")
    inputs = variables.get("inputs")
    return variables.get("transform"), inputs[0] if type(inputs) is tuple and inputs else None
