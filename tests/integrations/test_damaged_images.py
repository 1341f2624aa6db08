"""The card names the damaged file under the datasets of torchvision, Hugging Face and TensorFlow."""

import os
import random
import sys

import pytest
from kernels import PRESS_SCAN, start_kernel
from PIL import Image

CUT = "dog/7.jpg"


def write_pets(folder, damage=None, suffix="jpg"):
    """Ten cats and ten dogs. Sample 17 gets the damage."""
    for index in range(20):
        path = folder / ("cat", "dog")[index // 10] / f"{index % 10}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("RGB", (64, 64), random.Random(index).randbytes(64 * 64 * 3)).save(path)
    if damage:
        damage(folder / "dog" / f"7.{suffix}")


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """It starts cold, as `datasets` and TensorFlow are not safe to fork."""
    home = tmp_path_factory.mktemp("kernel")
    with start_kernel(home, sys.executable, HF_HUB_OFFLINE="1", KERAS_BACKEND="tensorflow") as kernel:
        write_pets(kernel.folder / "whole")
        write_pets(kernel.folder / "pets", cut)
        write_pets(kernel.folder / "masks", cut, "png")
        write_pets(kernel.folder / "scans", cut, "tif")
        write_pets(kernel.folder / "web", lambda path: path.write_text("<html>Not found</html>"))
        kernel.check("%xmode Minimal\n%load_ext trainwatch")
        kernel.check(
            "import glob, os, shutil\nimport numpy as np, torch\nfrom PIL import Image, ImageFile\n"
            "from torch.utils.data import *\npaths = sorted(glob.glob('pets/*/*'))\n"
            "def drain(data, workers=2):\n"
            "    shuffle = not isinstance(data, IterableDataset)\n"
            "    for batch in DataLoader(data, 4, shuffle=shuffle, num_workers=workers): pass"
        )
        yield kernel


def failure(kernel, cell):
    result = kernel.run(cell)
    assert not result.ok and "/trainwatch/" not in result.printed, result.printed
    return result.text


def parametrize(table):
    return pytest.mark.parametrize(("cell", "says"), [(cell, says) for cell, *says in table.values()], ids=list(table))


VISION = """
from torchvision.datasets import ImageFolder, OxfordIIITPet, VOCSegmentation
from torchvision.io import decode_image, decode_jpeg, read_file
from torchvision.transforms import ToTensor
class Transformed(Dataset):
    def __init__(self, base): self.base = base
    def __len__(self): return len(self.base)
    def __getitem__(self, i): return ToTensor()(self.base[i][0])
def lay_out(root, listing, line, **folders):
    for name, origin in folders.items():
        shutil.copytree(origin, f"{root}/{name}")
    os.makedirs(os.path.dirname(f"{root}/{listing}"))
    with open(f"{root}/{listing}", "w") as file:
        file.writelines(line.format(i) for i in range(10))
pets, whole = ImageFolder("pets", ToTensor()), ImageFolder("whole", ToTensor())
"""
TRUNCATED = f"`pets/{CUT}` is a truncated JPEG"


@pytest.fixture(scope="module")
def vision(kernel):
    kernel.check(VISION)
    return kernel


@parametrize(
    {
        "workers": ("drain(pets)", TRUNCATED, "Sample 17 of `pets`"),
        "no workers": ("drain(pets, 0)", TRUNCATED, "Sample 17 of `pets`"),
        "split": ("for part in random_split(pets, [0.5, 0.5]): drain(part)", TRUNCATED, "Sample 17 of `pets`"),
        "nested": ("drain(Subset(ConcatDataset([whole, pets]), np.arange(9, 39)))", TRUNCATED, "Sample 17 of `pets`"),
        "stacked": ("both = StackDataset(whole, pets)\ndrain(both)", TRUNCATED, "Sample 17 of `both`"),
        "wrapper": (
            "late = Transformed(Subset(ImageFolder('pets'), range(5, 20)))\ndrain(late)",
            *(TRUNCATED, "Sample 12 of `late`"),
        ),
        "web page": ("drain(Transformed(ImageFolder('web')), 0)", f"`web/{CUT}` holds a web page"),
        "TIFF": ("drain(Transformed(ImageFolder('scans')))", "`scans/dog/7.tif` has image data that breaks off"),
        "no loader": ("for sample in pets: pass", f"Pillow cannot read 'pets/{CUT}', which is a truncated JPEG"),
        "Oxford": (
            "lay_out('oxford-iiit-pet', 'annotations/trainval.txt', '{} 1 1 1\\n', images='pets/dog')\n"
            "drain(OxfordIIITPet('.', transform=ToTensor()))",
            "images/7.jpg` is a truncated JPEG",
        ),
        "the mask of VOC": (
            "lay_out('VOCdevkit/VOC2012', 'ImageSets/Segmentation/train.txt', '{}\\n',"
            " JPEGImages='whole/dog', SegmentationClass='masks/dog')\n"
            "drain(VOCSegmentation('.', transform=ToTensor(), target_transform=ToTensor()))",
            "SegmentationClass/7.png` is a truncated PNG",
        ),
        "decode_image": ("for path in paths: decode_image(path)", f"torchvision cannot read 'pets/{CUT}'"),
        "decode_jpeg": ("[decode_jpeg(read_file(path)) for path in paths]", f"torchvision cannot read 'pets/{CUT}'"),
        "as a loader": ("drain(ConcatDataset([ImageFolder('pets', loader=decode_image)]))", TRUNCATED),
    }
)
def test_torchvision(vision, cell, says):
    text = failure(vision, cell)
    assert all(words in text for words in says), text


def test_the_file_can_be_left_out_under_a_wrapper(vision):
    vision.check("data = Transformed(ImageFolder('web'))")
    assert "Leave that file out" in failure(vision, "for batch in DataLoader(data, 4, num_workers=1): pass")
    vision.check("%trainwatch apply 1")
    assert vision.evaluate("len(data)") == 19


def test_the_scan_names_the_file_under_a_wrapper(vision):
    failure(vision, "scanned = Transformed(ImageFolder('pets'))\ndrain(scanned, 0)")
    assert f"pets/{CUT}" in vision.check(PRESS_SCAN).shown("text/plain")


def test_a_damaged_file_that_has_loaded_is_not_blamed(vision):
    vision.check(
        "def picky(image):\n    assert image.getpixel((63, 63)) != (128, 128, 128)\n    return 0\n"
        "ImageFile.LOAD_TRUNCATED_IMAGES = True"
    )
    text = failure(vision, "drain(ImageFolder('pets', picky), 0)")
    vision.check("ImageFile.LOAD_TRUNCATED_IMAGES = False")
    assert "ample 17" in text and "damaged" not in text and "truncated" not in text


def test_a_damaged_file_with_other_bytes_is_not_blamed(vision):
    cell = f"path = 'pets/{CUT}'\ndecode_jpeg(read_file('whole/{CUT}')[:900])"
    assert "cannot read" not in failure(vision, cell)


HUGGING_FACE = """
import datasets, multiprocess
datasets.disable_progress_bars()
def pixels(rows): return {"x": [np.array(image) for image in rows["image"]]}
def width(row): return {"width": row["image"].width}
def stored(cells): return datasets.Dataset.from_dict({"image": cells}).cast_column("image", datasets.Image())
folder = datasets.load_dataset("imagefolder", data_dir="pets", split="train")
backwards = folder.select(range(19, -1, -1))
packed = stored([{"bytes": open(path, "rb").read(), "path": path[5:]} for path in paths])
"""
FILE = (f"pets/{CUT}", "is a truncated JPEG")


@pytest.fixture(scope="module")
def hugging_face(kernel):
    kernel.check(HUGGING_FACE)
    return kernel


@parametrize(
    {
        "a row": ("backwards[2]", *FILE, "row 2 of `backwards`"),
        "map": ("folder.map(width)", *FILE),
        "map in processes": ("folder.shuffle(0).map(width, num_proc=2)", *FILE),
        "paths in processes": (
            "datasets.Dataset.from_dict({'path': paths}).map(lambda row: {'x': np.array(Image.open(row['path']))},"
            " num_proc=1)",
            *FILE,
        ),
        "with_transform": ("shown = backwards.with_transform(pixels)\ndrain(shown)", *FILE, "Sample 2 of `shown`"),
        "no workers": ("shown = stored(paths).with_format('torch')\ndrain(shown, 0)", *FILE, "Sample 17 of `shown`"),
        "a stream": ("drain(folder.to_iterable_dataset(2).with_format('torch'))", *FILE),
        "its own bytes": (
            "shown = packed.with_format('torch')\ndrain(shown)",
            *(f"the image '{CUT}' in row 17 of `shown`", "is a truncated JPEG"),
        ),
        "spawned": (
            "multiprocess.set_start_method('spawn', force=True)\n"
            "backwards.map(lambda row: {'width': row['image'].width}, num_proc=1)",
            *(*FILE, "row 2 of `backwards`"),
        ),
    }
)
def test_hugging_face(hugging_face, cell, says):
    text = failure(hugging_face, cell)
    assert all(words in text for words in says), text


TENSORFLOW = """
import keras, tensorflow as tf
from keras.utils import image_dataset_from_directory
def load(path, label=0): return tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), 3), (8, 8)) / 255, label
def images(folder): return image_dataset_from_directory(folder, image_size=(8, 8), batch_size=4)
model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(1)])
model.compile("adam", "mae")
"""
NAMED = f"'pets/{CUT}' is a truncated JPEG"


@pytest.fixture(scope="module")
def tensorflow(kernel):
    kernel.check(TENSORFLOW)
    return kernel


@parametrize(
    {
        "a folder": ("data = images('pets')\nfor batch in data.take(9): pass", NAMED, "lists 20 files"),
        "validation": (
            "a, b = images('whole'), images('masks')\nmodel.fit(a, validation_data=b)",
            "'masks/dog/7.png' is a truncated PNG",
        ),
        "list_files": ("data = tf.data.Dataset.list_files('pets/*/*').map(load)\nlist(data)", NAMED),
        "slices": (
            "data = tf.data.Dataset.from_tensor_slices((paths, [0] * 20)).shuffle(20).map(load).batch(4)\n"
            "model.fit(data, verbose=0)",
            NAMED,
        ),
        "an iterator": ("data = images('pets')\nrest = iter(data)\nwhile True: next(rest)", NAMED),
        "eagerly": ("for path in paths: load(path)", NAMED),
    }
)
def test_tensorflow(tensorflow, cell, says):
    text = failure(tensorflow, cell)
    assert all(words in text for words in says), text


def test_only_the_file_that_gives_this_error_is_named(tensorflow):
    cell = "data = images('pets').concatenate(images('web')).concatenate(images('masks'))\nlist(data)"
    text = failure(tensorflow, cell)
    assert NAMED in text and "web/" not in text and "masks/" not in text


def test_no_file_is_named_where_the_pipeline_does_the_damage(tensorflow):
    cell = (
        "data = tf.data.Dataset.list_files('whole/*/*')\n"
        "list(data := data.map(lambda path: tf.io.decode_jpeg(tf.strings.substr(tf.io.read_file(path), 0, 900))))"
    )
    assert ".jpg" not in failure(tensorflow, cell)
