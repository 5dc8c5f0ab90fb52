add_library(h5zarr SHARED entry.cpp)
target_link_libraries(h5zarr PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,connector>")
# Worker threads and exit handlers outlive HDF5's dlclose of a plugin.
target_link_options(h5zarr PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(h5zarr PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/plugins")
