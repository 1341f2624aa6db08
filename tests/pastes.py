"""Logs of our own making, and the ways in which text changes on its way to being pasted."""

import html
import json
import re
import textwrap

PLAIN = """\
Epoch 1: loss 0.6931
Traceback (most recent call last):
  File "/home/ada/birds/train.py", line 88, in <module>
    main()
  File "/home/ada/birds/train.py", line 61, in __call__
    scores = self.head(features)
             ^^^^^^^^^^^^^^^^^^^
  File "/opt/env/lib/python3.11/site-packages/torch/nn/modules/linear.py", line 114, in forward
    return F.linear(input, self.weight, self.bias)
RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x1568 and 3136x10)
"""

IPYTHON_7 = """\
---------------------------------------------------------------------------
ValueError                                Traceback (most recent call last)
<ipython-input-12-0a1b2c3d4e5f> in <module>
      2 try:
      3     check(images)
----> 4 model.fit(images, labels, epochs=3)
      5 except KeyError:

/opt/conda/lib/python3.7/site-packages/keras/engine/training.py in fit(self, x, y, epochs)
   1182     Raises:
   1183       TypeError: if the data has no length.
-> 1184     logs = self.train_function(iterator)
   1185

ValueError: Input 0 of layer "dense" is incompatible with the layer: expected shape=(None, 64, 64, 3), found \
shape=(None, 48, 48, 3)
"""

IPYTHON_8 = """\
---------------------------------------------------------------------------
NotFittedError                            Traceback (most recent call last)
Cell In[9], line 2
      1 rows = load()
----> 2 score(rows)

Cell In[4], line 7, in score(rows)
      6 def score(rows):
----> 7     return forest.predict(rows)

File ~/env/lib/python3.10/site-packages/sklearn/utils/validation.py:1390, in check_is_fitted(estimator, msg)
   1389 if not fitted:
-> 1390     raise NotFittedError(msg % {"name": type(estimator).__name__})

NotFittedError: This RandomForestClassifier instance is not fitted yet. Call 'fit' with appropriate arguments before \
using this estimator.
"""

WORKER = """\
Traceback (most recent call last):
  File "C:\\work\\fit.py", line 40, in run
    for batch in loader:
  File "C:\\Python39\\lib\\site-packages\\torch\\_utils.py", line 543, in reraise
    raise exception
IndexError: Caught IndexError in DataLoader worker process 2.
Original Traceback (most recent call last):
  File "C:\\Python39\\lib\\site-packages\\torch\\utils\\data\\_utils\\worker.py", line 302, in _worker_loop
    data = fetcher.fetch(index)
  File "C:\\work\\data.py", line 17, in __getitem__
    path = self.paths[index]
IndexError: list index out of range
"""

TRACEBACKS = {"plain": PLAIN, "ipython 7": IPYTHON_7, "ipython 8": IPYTHON_8, "worker": WORKER}

HEADER = "-" * 75 + "\n{:42}Traceback (most recent call last)\n"
ONE_ERROR = {
    "syntax error": (
        "  Cell In[3], line 1\n    x = (\n        ^\nSyntaxError: incomplete input",
        "SyntaxError",
        "incomplete input",
    ),
    "no message": (HEADER.format("Empty") + "Cell In[1], line 1\n----> 1 q.get()\n\nEmpty: \n", "Empty", ""),
    "lower case": (
        HEADER.format("error") + "<ipython-input-1-a> in <module>\n----> 1 f()\n\nerror: bad size",
        "error",
        "bad size",
    ),
    "cut short": (HEADER.format("KeyError") + "Cell In[1], line 1\n----> 1 f()\n", "KeyError", ""),
    "boxed": (
        HEADER.format("LookupError") + "----> 1 f()\nLookupError: \n*******\n no rows\n*******",
        "LookupError",
        "no rows",
    ),
    "exit": ("An exception has occurred, use %tb to see the full traceback.\n\nSystemExit: 2", "SystemExit", "2"),
    "ipython fails too": (
        HEADER.format("OSError") + "----> 1 f()\nOSError: no rows\n\n"
        "During handling of the above exception, another exception occurred:\n\n"
        + HEADER.format("TypeError")
        + "/env/site-packages/IPython/core/ultratb.py in parts(x)\n--> 4 len(x)\nTypeError: no len",
        "OSError",
        "no rows",
    ),
    "last line only": ("ValueError: no rows", "ValueError", "no rows"),
    "in a sentence": ("All I get is `ValueError: no rows`", "ValueError", "no rows"),
    "pytest": ("    f()\nE   ValueError: no rows\n", "ValueError", "no rows"),
    "rich": (
        "\u256d\u2500 Traceback (most recent call last) \u2500\u256e\n\u2502 /a/b.py:4 in go \u2502\n"
        "\u2502 \u2771 4 \u2502 f() \u2502\n\u2570\u2500\u2500\u2500\u2500\u2500\u2500\u256f\nValueError: no rows",
        "ValueError",
        "no rows",
    ),
    "java": (
        'Exception in thread "main" java.lang.RuntimeException: it stopped\n\tat a.B.c(B.java:3)\n'
        "Caused by: java.io.IOException: disk gone\n\tat a.B.d(B.java:9)\n\t... 2 more",
        "IOException",
        "disk gone",
    ),
    "r": ("Error in fit(x,\n y) : \n  no rows\nCalls: main -> fit\nExecution halted", "Error", "no rows"),
    "shell": ("step 4\nrun.sh: line 3:  411 Killed      python train.py", "Killed", "Killed"),
}

KERAS = "Cell In[5], line 1\n----> 1 model.fit(x, y)\n\n"
QUOTING = {
    "keras-label-shape": HEADER.format("ValueError")
    + KERAS
    + """ValueError: in user code:

    File "/env/site-packages/keras/losses.py", line 1990, in categorical_crossentropy
        return backend.categorical_crossentropy(

    ValueError: Shapes (None, 1) and (None, 7) are incompatible
""",
    "keras-label-range": HEADER.format("InvalidArgumentError")
    + KERAS
    + """InvalidArgumentError: Graph execution error:

Detected at node 'loss/xent' defined at (most recent call last):
    File "/env/site-packages/keras/backend.py", line 5633, in sparse_categorical_crossentropy
      res = tf.nn.sparse_softmax_cross_entropy_with_logits(
Node: 'loss/xent'
Received a label value of 7 which is outside the valid range of [0, 7).
""",
    "tf-operand-shapes": HEADER.format("InvalidArgumentError")
    + KERAS
    + """InvalidArgumentError: Graph execution error:

Detected at node loss/sub defined at (most recent call last):
  File "<frozen runpy>", line 198, in _run_module_as_main

  File "/env/site-packages/keras/src/losses/losses.py", line 1679, in mean_squared_error

Incompatible shapes: [32,3] vs. [32,5]
\t [[{{node loss/sub}}]] [Op:__inference_step_42]
""",
    "keras-input-shape": HEADER.format("ValueError")
    + KERAS
    + """ValueError: Exception encountered when calling Sequential.call().

\x1b[1mInput 0 of layer "dense" is incompatible with the layer: expected axis -1 of input shape to have value 9, but \
received input with shape (None, 8)\x1b[0m
""",
}


def _each_line(change):
    return lambda text: "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines(), 97))


def _wrapped(width):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return _each_line(lambda _, line: textwrap.fill(line, width, **options))


# Each of these keeps the lines apart, so that they can be combined.
MARGINS = {
    "line numbers": _each_line(lambda number, line: f"{number} {line}"),
    "cat -n": _each_line(lambda number, line: f"{number:6}\t{line}"),
    "grep -n": _each_line(lambda number, line: f"{number}:{line}"),
    "time stamps": _each_line(lambda number, line: f"2024-05-06T07:08:09.{number:07}Z {line}"),
    "logger": _each_line(lambda number, line: f"[2024-05-06 07:08:09,{number:03}] ERROR trainer.py:31 - {line}"),
    "kaggle": _each_line(lambda number, line: f"41.{number % 10}s\t{number}\t{line}"),
    "container": _each_line(lambda _, line: f"trainer-1  | {line}"),
    "quoted": _each_line(lambda _, line: f"> {line}"),
    "quoted twice": _each_line(lambda _, line: f"> > {line}"),
}
SPELLINGS = {
    "no indentation": _each_line(lambda _, line: line.strip()),
    "indented": _each_line(lambda _, line: f"    {line}"),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text),
    "colours": lambda text: re.sub(r"\w+", "\x1b[0;31m\\g<0>\x1b[0m", text),
    "colours without escape": lambda text: re.sub(r"\w+Error", "[0;31m\\g<0>[0m", text),
    "curly quotes": lambda text: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0"),
    "markdown": lambda text: re.sub(r"__(\w+)__", r"\1", text).replace("<module>", ""),
    "progress bars": _each_line(lambda n, line: f"\r {n % 99}%|\u2588\u2588  | {n}/900 [00:07<01:09, 9.1it/s]\r{line}"),
    "colab links": lambda text: re.sub(r"(?m)^(\S+) in ", r"[\1](https://localhost:8080/#) in ", text),
    "html": html.escape,
}
WHOLES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "wrapped at 72": _wrapped(72),
    "wrapped at 50": _wrapped(50),
    "console of 60": _each_line(lambda _, line: "\n".join(re.findall(".{1,60}", line))),
    "flattened": lambda text: text.replace("\n", " "),
    "flattened tightly": lambda text: " ".join(text.split()),
    "repeated": lambda text: text * 3,
    "in a question": lambda text: f"Hello,\nmy run ends like this:\n```\n{text}```\nWhat is wrong here?",
    "followed by a plea": lambda text: f"{text}Can someone help me with it?",
    "json lines": _each_line(lambda _, line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "json string": json.dumps,
}

# Fields in braces are drawn anew for each line.
PREFIXES = {
    "logging": "{date} {clock},{ms} - {module} - {level} - ",
    "basicConfig": "{level}:{module}:",
    "padded": "{date} {clock},{ms} {level:8} pid:{pid} {module}:{number:03}:{function} ",
    "level last": "{date} {clock} {level:8} ",
    "brackets": "[{date} {clock}][{module}][{level:5}] ",
    "hyphens": "{date} {clock},{ms}-{module}-{level}- ",
    "named like an error": "{clock} FileErrorHandler {level}: ",
    "loguru": "{date} {clock}.{ms} | {level:8} | {module}:{function}:{number} - ",
    "absl": "{level[0]}0501 {clock}.{ms}042 {pid:7} train.py:{number}] ",
    "compose": "trainer-1  | ",
    "kubectl": "[pod/train-5d8f7c9b6-x2x7q/main] ",
    "containerd": "{date}T{clock}.{ms}456789Z stderr F ",
    "actions": "test (3.11)\tRun training\t{date}T{clock}.{ms}4567Z ",
    "syslog": "May  1 {clock} node7 python[{pid}]: ",
    "slurm": "[job 8812.0 node{number}] ",
    "kaggle": "{number}.{ms}s\t{pid}\t",
    "ray": "(Trainer pid={pid}, ip=192.0.2.7) ",
    "request id": "<{hex}> ",
    "word": "stderr: ",
}


def prefixed(text, prefixes, random):
    def prefix(form):
        return form.format(
            date="2024-05-01",
            clock=f"10:{random.randrange(60):02}:{random.randrange(60):02}",
            ms=f"{random.randrange(1000):03}",
            level=random.choice(["DEBUG", "INFO", "WARNING", "ERROR"]),
            module=random.choice(["train", "birds.data", "__main__"]),
            function=random.choice(["<module>", "write", "log_lines"]),
            number=random.choice([7, 31, 1204]),
            pid=random.choice([88, 40211]),
            hex=f"a{random.getrandbits(32):08x}",
        )

    return "".join("".join(map(prefix, prefixes)) + line + "\n" for line in text.splitlines())
