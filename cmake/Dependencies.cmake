# Finds what h5zarr is built with, and reports all that is missing at once. Each library becomes a target dep::<name>.
if(DEFINED ENV{CONDA_PREFIX} AND NOT DEFINED ENV{CONDA_BUILD})
    list(APPEND CMAKE_PREFIX_PATH "$ENV{CONDA_PREFIX}")
endif()

set(missing "")
set(missing_from_conda "")
macro(h5zarr_report_missing what conda_package elsewhere)
    string(APPEND missing "  - ${what} (${elsewhere})\n")
    string(APPEND missing_from_conda " ${conda_package}")
endmacro()

set(H5ZARR_LIBRARIES "")
macro(h5zarr_find_library name header library conda_package elsewhere)
    find_path(${name}_INCLUDE_DIR ${header})
    find_library(${name}_LIBRARY ${library})
    if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
        add_library(dep::${name} UNKNOWN IMPORTED)
        set_target_properties(dep::${name} PROPERTIES
            IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
        list(APPEND H5ZARR_LIBRARIES dep::${name})
    else()
        h5zarr_report_missing("lib${library} with ${header}" ${conda_package} "${elsewhere}")
    endif()
endmacro()

find_package(Threads REQUIRED)

find_package(HDF5 QUIET COMPONENTS C)
set(hdf5_elsewhere "HDF5_ROOT can name its prefix")
if(NOT HDF5_FOUND)
    h5zarr_report_missing("HDF5 1.14 or 2.x, with its headers, which h5py's wheel lacks" hdf5 "${hdf5_elsewhere}")
elseif(HDF5_VERSION VERSION_LESS 1.14 OR HDF5_VERSION VERSION_GREATER_EQUAL 3)
    h5zarr_report_missing("HDF5 1.14 or 2.x: ${HDF5_INCLUDE_DIRS} has HDF5 ${HDF5_VERSION}" hdf5 "${hdf5_elsewhere}")
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
    h5zarr_report_missing("nlohmann_json 3.11 or later" nlohmann_json "Debian: nlohmann-json3-dev")
endif()

h5zarr_find_library(blosc blosc.h blosc blosc "Debian: libblosc-dev")
h5zarr_find_library(bzip2 bzlib.h bz2 bzip2 "Debian: libbz2-dev")
h5zarr_find_library(crc32c crc32c/crc32c.h crc32c libcrc32c "source: github.com/google/crc32c")
h5zarr_find_library(curl curl/curl.h curl libcurl "Debian: libcurl4-openssl-dev")
h5zarr_find_library(deflate libdeflate.h deflate libdeflate "Debian: libdeflate-dev")
h5zarr_find_library(lz4 lz4.h lz4 lz4-c "Debian: liblz4-dev")
h5zarr_find_library(lzma lzma.h lzma liblzma-devel "Debian: liblzma-dev")
h5zarr_find_library(pugixml pugixml.hpp pugixml pugixml "Debian: libpugixml-dev")
h5zarr_find_library(szip szlib.h sz libaec "Debian: libaec-dev")
h5zarr_find_library(zip zip.h zip libzip "Debian: libzip-dev")
h5zarr_find_library(zstd zstd.h zstd zstd "Debian: libzstd-dev")

if(missing)
    message(FATAL_ERROR "h5zarr needs these, and did not find them:\n${missing}"
        "conda-forge has them all. Build in an environment that has them, or name it in CMAKE_PREFIX_PATH:\n"
        "  conda install -c conda-forge${missing_from_conda}\n"
        "See docs/installing.md.")
endif()

add_library(dep::hdf5_headers INTERFACE IMPORTED)
target_include_directories(dep::hdf5_headers INTERFACE ${HDF5_INCLUDE_DIRS})
target_compile_definitions(dep::hdf5_headers INTERFACE $<TARGET_PROPERTY:HDF5::HDF5,INTERFACE_COMPILE_DEFINITIONS>)
if(HDF5_IS_PARALLEL)
    find_package(MPI REQUIRED COMPONENTS C)
    target_compile_definitions(dep::hdf5_headers INTERFACE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
    target_link_libraries(dep::hdf5_headers INTERFACE MPI::MPI_C)
endif()
