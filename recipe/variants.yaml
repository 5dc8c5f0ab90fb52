# One package for each HDF5. `--variant hdf5=2.2` builds just that one.
hdf5: ["1.14.6", "2.2"]
c_compiler_version: ["15"]
cxx_compiler_version: ["15"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
