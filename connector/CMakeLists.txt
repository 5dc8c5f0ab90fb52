# All that knows HDF5. Each folder builds on those before it.
add_library(connector STATIC
    hdf5/caller.cpp
    hdf5/id.cpp
    hdf5/space.cpp
    hdf5/team.cpp
    hdf5/version.cpp
    mapping/attribute.cpp
    mapping/creation.cpp
    mapping/dataset.cpp
    mapping/encoding.cpp
    mapping/filters.cpp
    mapping/json_fields.cpp
    mapping/keys.cpp
    mapping/make_type.cpp
    mapping/note.cpp
    mapping/plain_attribute.cpp
    mapping/region.cpp
    mapping/type.cpp
    mapping/type_description.cpp
    mapping/value.cpp
    tree/failed_close.cpp
    tree/file.cpp
    tree/link_table.cpp
    tree/node.cpp
    tree/record.cpp
    tree/removal.cpp
    tree/tree.cpp
    tree/writer.cpp
    mirror/attribute_reuse.cpp
    mirror/attributes.cpp
    mirror/dimension_names.cpp
    mirror/driver.cpp
    mirror/external.cpp
    mirror/handle.cpp
    mirror/implied_attributes.cpp
    mirror/implied_scales.cpp
    mirror/load.cpp
    mirror/load_attributes.cpp
    mirror/location.cpp
    mirror/member.cpp
    mirror/mirror.cpp
    mirror/references.cpp
    mirror/refresh.cpp
    mirror/refresh_node.cpp
    mirror/reload.cpp
    mirror/save.cpp
    mirror/stale_dimensions.cpp
    data/chunk_calls.cpp
    data/chunks.cpp
    data/collective.cpp
    data/converter.cpp
    data/copy.cpp
    data/copy_elements.cpp
    data/dataset_storage.cpp
    data/properties.cpp
    data/spaces.cpp
    data/transfer.cpp
    data/v2_fill.cpp
    vol/api.cpp
    vol/attribute.cpp
    vol/change.cpp
    vol/close.cpp
    vol/connector.cpp
    vol/dataset.cpp
    vol/datatype.cpp
    vol/file.cpp
    vol/group.cpp
    vol/guard.cpp
    vol/link.cpp
    vol/names.cpp
    vol/object.cpp
    vol/open.cpp
    vol/pointer.cpp
    vol/virtual_sources.cpp)
target_include_directories(connector PUBLIC . include)
target_compile_definitions(connector PRIVATE H5ZARR_VERSION="${PROJECT_VERSION}")
# plugin/ decides which HDF5 library it is bound to.
target_link_libraries(connector PUBLIC engine_array dep::hdf5_headers PRIVATE dep::deflate)

# A unity build compiles each folder as one file.
get_target_property(sources connector SOURCES)
foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_target_properties(connector PROPERTIES UNITY_BUILD_MODE GROUP)
