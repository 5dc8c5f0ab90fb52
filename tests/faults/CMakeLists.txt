# A second plugin, made of the same libraries as the first, whose stores fail on demand. It is never installed.
get_target_property(plugin_sources h5zarr SOURCES)
get_target_property(plugin_libraries h5zarr LINK_LIBRARIES)
list(TRANSFORM plugin_sources PREPEND "${PROJECT_SOURCE_DIR}/plugin/")
add_library(h5zarr_faults MODULE failing_store.cpp ${plugin_sources})
h5zarr_shared_object(h5zarr_faults)
target_link_libraries(h5zarr_faults PRIVATE ${plugin_libraries})
set_target_properties(h5zarr_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/failing_plugins")

# h5zarr::open_store, as the linker spells it. If its signature changes, the link fails.
set(open_store _ZN6h5zarr10open_storeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS_7OptionsE)
target_compile_definitions(h5zarr_faults PRIVATE OPEN_STORE_SYMBOL="${open_store}")
target_link_options(h5zarr_faults PRIVATE LINKER:--wrap=${open_store} LINKER:--no-undefined)
