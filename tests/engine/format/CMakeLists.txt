h5zarr_engine_test(format consolidated_test.cpp hierarchy_test.cpp json_test.cpp metadata_test.cpp)
