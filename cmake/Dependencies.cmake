# Finds the libraries that the engine uses. Each becomes a target named dep::<name>.
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

function(h5zarr_find_library name header library)
    find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
    find_library(${name}_LIBRARY ${library} REQUIRED)
    add_library(dep::${name} UNKNOWN IMPORTED)
    set_target_properties(dep::${name} PROPERTIES
        IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

h5zarr_find_library(blosc blosc.h blosc)
h5zarr_find_library(bzip2 bzlib.h bz2)
h5zarr_find_library(crc32c crc32c/crc32c.h crc32c)
h5zarr_find_library(curl curl/curl.h curl)
h5zarr_find_library(deflate libdeflate.h deflate)
h5zarr_find_library(lz4 lz4.h lz4)
h5zarr_find_library(lzma lzma.h lzma)
h5zarr_find_library(pugixml pugixml.hpp pugixml)
h5zarr_find_library(szip szlib.h sz)
h5zarr_find_library(zip zip.h zip)
h5zarr_find_library(zstd zstd.h zstd)
