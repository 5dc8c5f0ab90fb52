h5zarr_engine_library(base
    SOURCES buffer.cpp interrupt.cpp json.cpp options.cpp printable.cpp resources.cpp rope.cpp text.cpp
    USES Threads::Threads nlohmann_json::nlohmann_json)
