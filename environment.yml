# conda env create -f environment.yml
# conda-forge picks a CUDA build of pytorch wherever it finds an NVIDIA driver.
name: overtone
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - accelerate>=1.10
  - huggingface_hub>=1.0
  - loky>=3.5
  - networkx>=3.4
  - numba>=0.61
  - numpy>=2.0
  - openpyxl>=3.1
  - optuna>=4.2
  - pandas>=2.2
  - pooch>=1.8
  - psutil>=5.9
  - pyarrow>=18
  - pydantic>=2.10
  - pytorch>=2.11
  - pytorch_geometric>=2.7
  - safetensors>=0.8
  - scikit-learn>=1.6
  - scipy>=1.15
  - tabulate>=0.9
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - transformers>=5.17
  - typing_extensions>=4.12
  - anywidget>=0.9
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jupyterlab>=4.4
  - markdown-it-py>=3.0
  - papermill>=2.6
  - plotly>=6.0
  - umap-learn>=0.5.9
  - pip
  - pip:
      - --editable .  # This brings Faiss, which pip would install over a conda copy.
      - kaleido>=1.5
