/* An ordinary parallel HDF5 program. The ranks take turns at the rows, so they share every compressed chunk.
 *
 *     h5pcc -shlib parallel.c -o parallel && HDF5_VOL_CONNECTOR=zarr mpiexec -n 3 ./parallel ranks.zarr
 */
#include <hdf5.h>
#include <mpi.h>
#include <stdlib.h>

enum { ROWS_EACH = 16, COLUMNS = 64 };

int main(int argc, char** argv) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    const hid_t fapl = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(fapl, MPI_COMM_WORLD, MPI_INFO_NULL);
    const hid_t file = H5Fcreate(argc > 1 ? argv[1] : "ranks.zarr", H5F_ACC_TRUNC, H5P_DEFAULT, fapl);
    if (file < 0) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);

    const hid_t space = H5Screate_simple(2, (hsize_t[]){(hsize_t)ranks * ROWS_EACH, COLUMNS}, NULL);
    const hid_t dcpl = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(dcpl, 2, (hsize_t[]){ROWS_EACH, COLUMNS / 2});
    H5Pset_deflate(dcpl, 4);
    const hid_t dataset = H5Dcreate2(file, "writer", H5T_STD_I32LE, space, H5P_DEFAULT, dcpl, H5P_DEFAULT);

    int values[ROWS_EACH * COLUMNS];
    for (int i = 0; i < ROWS_EACH * COLUMNS; ++i) values[i] = rank + 1;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){rank, 0}, (hsize_t[]){ranks, 1},
                        (hsize_t[]){ROWS_EACH, COLUMNS}, NULL);
    const hid_t memory = H5Screate_simple(2, (hsize_t[]){ROWS_EACH, COLUMNS}, NULL);
    const hid_t dxpl = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE);
    herr_t status = H5Dwrite(dataset, H5T_NATIVE_INT, memory, space, dxpl, values);

    H5Pclose(dxpl);
    H5Pclose(dcpl);
    H5Pclose(fapl);
    H5Sclose(memory);
    H5Sclose(space);
    status |= H5Dclose(dataset);
    status |= H5Fclose(file);
    MPI_Finalize();
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
