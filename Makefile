# `make demo` and `make test` install what they need on Debian and Ubuntu, and elsewhere name it.
PACKAGES = build-essential pkg-config gfortran libclang-dev mpich libmpich-dev
TEST_PACKAGES = $(PACKAGES) openmpi-bin libopenmpi-dev cmake gdb python3-jsonschema \
  liblammps-dev liblapack-dev libblas-dev libhdf5-openmpi-dev \
  python3-dev python3-numpy python3-mpi4py python3-matplotlib \
  chromium chromium-driver slurm-wlm munge iproute2
LINT_PACKAGES = $(TEST_PACKAGES) shellcheck clang-format python3-venv

# The original Henson's build folder, and a folder that holds taskflow/taskflow.hpp.
ORIGINAL =
TASKFLOW =
# A Python that has mpi4py, Parsl and Dask.
PYTHON_PEERS =

.PHONY: demo test lint bench dist

demo:
	@scripts/packages $(PACKAGES)
	cargo build --release --locked -p henson-cli
	mkdir -p target/demo
	cd target/demo && ../release/henson build ../../workflows/heat/insitu.toml --mpi mpich --static
	cd target/demo && timeout 120 "$$(command -v mpiexec.mpich || echo mpiexec)" -n 2 ./heat-insitu
	@echo "The executable and its pictures are in target/demo."

test:
	@scripts/packages $(TEST_PACKAGES)
	cargo test --workspace --locked

lint:
	@scripts/packages $(LINT_PACKAGES)
	scripts/lint

bench:
	@scripts/packages $(PACKAGES) libtbb-dev time python3-dev python3-numpy
	cargo build --release --locked -p henson-cli -p henson-benches
	target/release/henson-benches $(if $(ORIGINAL),--original "$(ORIGINAL)") $(if $(TASKFLOW),--taskflow "$(TASKFLOW)") $(if $(PYTHON_PEERS),--python "$(PYTHON_PEERS)") $(SUITES)

dist:
	@scripts/packages build-essential
	scripts/dist
