h5zarr_engine_test(format test_consolidated.cpp test_hierarchy.cpp test_json.cpp test_metadata.cpp)
