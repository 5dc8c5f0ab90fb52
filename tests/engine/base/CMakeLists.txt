file(GLOB sources CONFIGURE_DEPENDS *.cpp)
h5zarr_engine_test(base ${sources})
