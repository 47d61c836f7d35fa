# Uses the tools of `make setup`, so that a commit is held to the versions that CI runs.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - {id: snakefmt, name: snakefmt, entry: .venv/bin/snakefmt, language: system, files: '(Snakefile|\.smk)$'}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^workflow_scripts/, pass_filenames: false}
