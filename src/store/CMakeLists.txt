h5zarr_engine_library(store
    SOURCES immediate_store.cpp keys.cpp open.cpp url.cpp
            counting/counting_store.cpp counting/watched_store.cpp
            local/key_file.cpp local/key_lock.cpp local/local_store.cpp local/posix.cpp local/staged_file.cpp
            local/tree.cpp
    USES engine_base dep::curl dep::pugixml dep::zip)
