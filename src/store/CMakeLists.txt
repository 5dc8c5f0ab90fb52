h5zarr_engine_library(store
    SOURCES immediate_store.cpp keys.cpp open.cpp url.cpp
            counting/counting_store.cpp counting/watched_store.cpp
            http/http_service.cpp http/http_store.cpp http/webdav.cpp
            local/key_file.cpp local/key_lock.cpp local/local_store.cpp local/posix.cpp local/staged_file.cpp
            local/tree.cpp
            remote/body_reader.cpp remote/io_thread.cpp remote/message.cpp remote/remote_store.cpp remote/service.cpp
            remote/transfer.cpp
            s3/s3_service.cpp s3/s3_store.cpp s3/settings.cpp
            zip/archive.cpp zip/zip_store.cpp
    USES engine_base dep::crc32c dep::curl dep::pugixml dep::zip ${CMAKE_DL_LIBS})
