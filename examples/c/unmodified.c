/* The same work by a program that has never heard of h5zarr.
 *
 *     h5cc -shlib unmodified.c field.c -o unmodified && HDF5_VOL_CONNECTOR=zarr ./unmodified field.zarr
 */
#include "field.h"

int main(int argc, char** argv) { return write_and_read_field(argc > 1 ? argv[1] : "field.zarr", H5P_DEFAULT); }
