#!/bin/sh
# HDF5's own tools turn a file into a store, look into it, compare the two, and turn it back.
#
#     sh tools.sh old.h5 new.zarr back.h5
set -eux
export HDF5_VOL_CONNECTOR=zarr

h5repack "$1" "$2"
h5ls --recursive "$2"
h5dump --header "$2"
h5diff "$1" "$2"
h5repack "$2" "$3"
