h5zarr_engine_library(base SOURCES buffer.cpp json.cpp options.cpp text.cpp USES Threads::Threads nlohmann_json::nlohmann_json)
