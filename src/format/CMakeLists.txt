h5zarr_engine_library(format
    SOURCES consolidated.cpp consolidator.cpp document.cpp fetch.cpp hierarchy.cpp key_encoding.cpp metadata.cpp
            new_array.cpp nodes.cpp root.cpp v2_array.cpp v3_array.cpp
    USES engine_codec engine_store)
