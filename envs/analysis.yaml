# For jobs that load no model. Versions follow pins.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - chardet==7.8.0
      - fastexcel==0.22.0
      - huggingface-hub==2.8.0
      - imagehash==4.3.2
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numpy==2.4.6
      - pillow==13.0.0
      - pillow-heif==1.9.0
      - polars==2.2.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pydicom==3.0.2
      - pyjpegls==1.5.1
      - pylibjpeg==2.1.0
      - pylibjpeg-libjpeg==2.5.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - scikit-image==0.26.0
