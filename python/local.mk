# pip builds this directory, so `make` and `make check` need no PyTorch.
dist_doc_DATA += docs/pytorch.md

EXTRA_DIST += python/pyproject.toml python/setup.py python/perf/benchmark.py \
	python/csrc/allocator.hpp python/csrc/backend.hpp python/csrc/blocks.hpp \
	python/csrc/bootstrap.hpp python/csrc/completer.hpp python/csrc/elements.hpp \
	python/csrc/errors.hpp python/csrc/flight_recorder.hpp python/csrc/group.hpp \
	python/csrc/interpreter.hpp python/csrc/module.cpp python/csrc/operations.hpp \
	python/csrc/plan.hpp python/csrc/rendezvous.hpp python/csrc/sparse.hpp python/csrc/work.hpp \
	python/tutti_torch/__init__.py python/tutti_torch/_backend.pyi \
	python/tutti_torch/_flight_recorder.py python/tutti_torch/_groups.py \
	python/tutti_torch/py.typed \
	python/tests/conftest.py python/tests/jobs.py python/tests/operations.py python/tests/run.sh \
	python/tests/script.py python/tests/test_collectives.py python/tests/test_exit.py \
	python/tests/test_failures.py python/tests/test_flight_recorder.py \
	python/tests/test_futures.py python/tests/test_groups.py python/tests/test_memory.py \
	python/tests/test_training.py

.PHONY: check-torch
check-torch:
	PYTHON='$(PYTHON)' $(srcdir)/python/tests/run.sh
