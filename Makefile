# Each target installs what it needs on Debian and Ubuntu, and elsewhere names it.
PACKAGES = build-essential pkg-config gfortran libclang-dev mpich libmpich-dev
# What the workflows in workflows/ include and import. The linters read them, and the tests run them.
WORKFLOW_PACKAGES = libopenmpi-dev liblammps-dev libhdf5-openmpi-dev python3-numpy python3-mpi4py python3-matplotlib
TEST_PACKAGES = $(PACKAGES) $(WORKFLOW_PACKAGES) lammps liblapack-dev python3-dev python3-jsonschema python3-vtk9 python3-pil cmake gdb chromium-driver
# Only root can run the tests that need these.
ifeq ($(shell id -u),0)
TEST_PACKAGES += iproute2 slurmctld slurmd slurm-client
endif
LINT_PACKAGES = $(PACKAGES) $(WORKFLOW_PACKAGES) shellcheck clang-format python3-venv

# The original Henson's build folder, and a folder that holds taskflow/taskflow.hpp.
ORIGINAL =
TASKFLOW =
# Where ADIOS2 is installed with its own MPICH.
ADIOS2 =
# A Python that has mpi4py, Parsl, Dask, Snakemake and libEnsemble.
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
	cargo test --workspace --locked --no-fail-fast
	cargo test -p henson --lib --features mpi --locked

lint:
	@scripts/packages $(LINT_PACKAGES)
	scripts/lint

bench:
	@scripts/packages $(PACKAGES) libtbb-dev libstarpu-dev parallel time python3-dev python3-numpy
	cargo build --release --locked -p henson-cli -p henson-benches
	target/release/henson-benches $(if $(ORIGINAL),--original "$(ORIGINAL)") $(if $(ADIOS2),--adios2 "$(ADIOS2)") $(if $(TASKFLOW),--taskflow "$(TASKFLOW)") $(if $(PYTHON_PEERS),--python "$(PYTHON_PEERS)") $(SUITES)

dist:
	@scripts/packages build-essential
	scripts/dist
