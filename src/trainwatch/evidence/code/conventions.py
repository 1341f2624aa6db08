"""The names that notebooks import by convention, and the distributions that pip knows by another name."""

from __future__ import annotations


def _pairs(text: str) -> dict[str, list[str]]:
    return {name: values.split(",") for name, _, values in (pair.partition("=") for pair in text.split())}


# The modules that go by each alias, the likeliest first.
ALIASES = _pairs("""
    np=numpy pd=pandas plt=matplotlib.pyplot mpl=matplotlib sns=seaborn sb=seaborn tf=tensorflow th=torch
    F=torch.nn.functional,torchvision.transforms.functional T=torchvision.transforms,torch
    TF=torchvision.transforms.functional A=albumentations K=tensorflow.keras.backend,keras.backend
    dist=torch.distributed mp=multiprocessing,torch.multiprocessing cudnn=torch.backends.cudnn
    vutils=torchvision.utils pl=pytorch_lightning,polars L=lightning jnp=jax.numpy px=plotly.express
    go=plotly.graph_objects ff=plotly.figure_factory sm=statsmodels.api smf=statsmodels.formula.api sp=scipy
    xgb=xgboost lgb=lightgbm lgbm=lightgbm cv=cv2 nx=networkx gpd=geopandas xr=xarray dd=dask.dataframe
    dt=datetime osp=os.path pkl=pickle ET=xml.etree.ElementTree mpimg=matplotlib.image mdates=matplotlib.dates
    mpatches=matplotlib.patches msno=missingno tfds=tensorflow_datasets smp=segmentation_models_pytorch
    nib=nibabel sitk=SimpleITK widgets=ipywidgets alt=altair
""")

# Modules that are imported under their own name. Those of the standard library need no entry.
PACKAGES = """
    torch torchvision torchaudio numpy pandas scipy sklearn matplotlib seaborn cv2 PIL tensorflow keras jax transformers
    timm nltk spacy gensim xgboost lightgbm catboost optuna wandb shap librosa joblib yaml requests h5py skimage plotly
    einops imageio tqdm os sys re math time random json pickle glob shutil copy gc warnings itertools collections
    datetime string csv zipfile io argparse logging functools pathlib
""".split()  # noqa: SIM905

# For each module, the names that can only mean its member. One that is also an everyday word is listed nowhere else.
MEMBERS = _pairs("""
    torch=nn,optim torchvision=transforms,datasets,models
    PIL=Image,ImageOps,ImageDraw,ImageFilter,ImageEnhance,ImageFile
    torch.utils.data=Dataset,DataLoader,TensorDataset,Subset torch.utils=data torch.optim=lr_scheduler
    torch.nn=Sequential,init torch.autograd=Variable torch.amp=autocast,GradScaler torch.utils.tensorboard=SummaryWriter
    tqdm.auto=tqdm,trange pathlib=Path glob=glob time=time,sleep datetime=datetime,timedelta,date copy=deepcopy
    collections=Counter,defaultdict,deque,namedtuple,OrderedDict functools=partial,reduce dataclasses=dataclass
    itertools=combinations,permutations,chain,cycle,islice math=sqrt,ceil,floor,pi
    random=randint,randrange pprint=pprint
    scipy=stats,ndimage,signal,sparse,optimize,interpolate,linalg matplotlib=pyplot,cm,patches,rcParams os=listdir
    sklearn=metrics,preprocessing,svm,tree,linear_model,model_selection,ensemble,datasets,neighbors,decomposition
    sklearn.pipeline=Pipeline IPython.display=HTML,Markdown,Audio,clear_output nltk.corpus=stopwords einops=rearrange
    nltk.tokenize=word_tokenize,sent_tokenize nltk.stem=PorterStemmer,WordNetLemmatizer wordcloud=WordCloud
    xgboost=XGBClassifier,XGBRegressor lightgbm=LGBMClassifier,LGBMRegressor imblearn.over_sampling=SMOTE
    catboost=CatBoostClassifier,CatBoostRegressor bs4=BeautifulSoup datasets=load_dataset importlib=reload
    transformers=AutoTokenizer,AutoModel,AutoModelForSequenceClassification,AutoModelForCausalLM,TrainingArguments
    tensorflow.keras=layers tensorflow.keras.models=Sequential tensorflow.keras.utils=to_categorical
    tensorflow.keras.layers=Dense,Conv2D,MaxPooling2D,Conv1D,BatchNormalization,GlobalAveragePooling2D
    tensorflow.keras.callbacks=ReduceLROnPlateau tensorflow.keras.preprocessing.image=ImageDataGenerator
    albumentations.pytorch=ToTensorV2 statsmodels.tsa.arima.model=ARIMA
""")

# Where to look for a class, or for a function whose name has several words.
SEARCHED = """
    torch.nn torch.optim torch.optim.lr_scheduler torch.utils.data torch.nn.utils torch.nn.utils.rnn torch.nn.functional
    torch.distributions torchvision.transforms torchvision.datasets torchvision.utils pandas scipy.stats scipy.sparse
    matplotlib.colors matplotlib.patches typing io types zipfile concurrent.futures multiprocessing torch
""".split()  # noqa: SIM905
_SKLEARN = """
    model_selection metrics preprocessing linear_model ensemble tree svm neighbors naive_bayes cluster decomposition
    pipeline compose impute datasets feature_selection feature_extraction.text manifold neural_network mixture dummy
    metrics.pairwise utils.class_weight discriminant_analysis multiclass multioutput calibration inspection base
""".split()  # noqa: SIM905
SEARCHED += [f"sklearn.{name}" for name in _SKLEARN]
# A library has these too, but in a notebook they are more often the user's own class.
OFTEN_WRITTEN_BY_HAND = {"Generator", "Transformer", "Model", "Trainer", "Sampler", "Block", "Config", "Node", "Graph"}

_DISTRIBUTIONS = _pairs("""
    cv2=opencv-python PIL=pillow sklearn=scikit-learn skimage=scikit-image skopt=scikit-optimize yaml=pyyaml
    bs4=beautifulsoup4 imblearn=imbalanced-learn dateutil=python-dateutil dotenv=python-dotenv docx=python-docx
    pptx=python-pptx fitz=pymupdf Crypto=pycryptodome serial=pyserial attr=attrs umap=umap-learn git=gitpython
    Bio=biopython OpenGL=pyopengl wx=wxpython faiss=faiss-cpu pywt=pywavelets jwt=pyjwt magic=python-magic
    Levenshtein=levenshtein osgeo=gdal MySQLdb=mysqlclient psycopg2=psycopg2-binary zmq=pyzmq pynvml=nvidia-ml-py
    skmultilearn=scikit-multilearn scikitplot=scikit-plot surprise=scikit-surprise skvideo=scikit-video
    skfuzzy=scikit-fuzzy sksurv=scikit-survival bayes_opt=bayesian-optimization community=python-louvain
    hydra=hydra-core ignite=pytorch-ignite whisper=openai-whisper open_clip=open-clip-torch ot=pot talib=ta-lib
    speech_recognition=speechrecognition pkg_resources=setuptools distutils=setuptools torchcrf=pytorch-crf
    pytorch_grad_cam=grad-cam paddle=paddlepaddle tensorflow_docs=tensorflow-docs pandas_profiling=ydata-profiling
    kerastuner=keras-tuner google.protobuf=protobuf google.generativeai=google-generativeai ffmpeg=ffmpeg-python
    mpl_toolkits.basemap=basemap mpl_toolkits=matplotlib pylab=matplotlib absl=absl-py grpc=grpcio usb=pyusb
""")
# Part of a hosted service, and of no use elsewhere.
HOSTED = {
    "google.colab": "Google Colab",
    "kaggle_secrets": "Kaggle",
    "kaggle_datasets": "Kaggle",
    "learntools": "Kaggle",
}
BACKPORTS = {
    "pickle5": "pickle",
    "pathlib2": "pathlib",
    "subprocess32": "subprocess",
    "importlib_metadata": "importlib.metadata",
    "importlib_resources": "importlib.resources",
}
PYTHON_2 = {"cPickle": "pickle", "Queue": "queue", "ConfigParser": "configparser", "Tkinter": "tkinter"}
NOW_STANDARD = {**PYTHON_2, **BACKPORTS}


def distribution_of(module: str) -> str | None:
    """What to give pip, where that is not the module's own name."""
    parts = module.split(".")
    names = _DISTRIBUTIONS.get(".".join(parts[:2])) or _DISTRIBUTIONS.get(parts[0])
    return names[0] if names else None


def install_command(module: str) -> str:
    return f"`%pip install {distribution_of(module) or module.partition('.')[0].replace('_', '-')}`"
