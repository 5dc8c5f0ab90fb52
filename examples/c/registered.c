/* A program that links h5zarr and selects it for one file. It needs no environment variable.
 *
 *     cc registered.c field.c $(pkg-config --cflags --libs h5zarr) -o registered && ./registered field.zarr
 */
#include <h5zarr.h>
#include <stdlib.h>

#include "field.h"

int main(int argc, char** argv) {
    const hid_t fapl = H5Pcreate(H5P_FILE_ACCESS);
    if (H5Pset_fapl_zarr(fapl, "threads=2") < 0) return EXIT_FAILURE;
    const int status = write_and_read_field(argc > 1 ? argv[1] : "field.zarr", fapl);
    H5Pclose(fapl);
    return status;
}
