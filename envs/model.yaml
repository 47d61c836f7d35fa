# For model and judge jobs. Versions follow pins.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - accelerate==1.16.0
      - bitsandbytes==0.50.2
      - chardet==7.8.0
      - fastexcel==0.22.0
      - huggingface-hub==2.8.0
      - numpy==2.4.6
      - pillow==13.0.0
      - polars==2.2.0
      - protobuf==7.37.1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - safetensors==0.8.0
      - scipy==1.17.1
      - sentence-transformers==6.3.0
      - sentencepiece==0.2.3
      - torch==2.14.1
      - torchvision==0.29.1
      - transformers==5.27.1
      - urllib3==2.8.1
