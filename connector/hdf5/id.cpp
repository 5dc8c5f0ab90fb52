#include "hdf5/id.hpp"

namespace h5zarr {
namespace {

std::string innermost_message(hid_t stack) {
    std::string message = "an HDF5 call failed";
    const auto take_first = [](unsigned depth, const H5E_error2_t* entry, void* text) -> herr_t {
        if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(text) = entry->desc;
        return 0;
    };
    if (stack >= 0) H5Ewalk2(stack, H5E_WALK_UPWARD, take_first, &message);
    return message;
}

}  // namespace

bool& library_is_closing() {
    static bool closing = false;
    return closing;
}

Hid::Hid(hid_t id) : id_(check(id)) {}

Hid::~Hid() {
    if (is_open() && !library_is_closing()) H5Idec_ref(id_);
}

LibraryError::LibraryError() : LibraryError(H5Eget_current_stack()) {}

LibraryError::LibraryError(hid_t stack)
    : Error(Fault::other, innermost_message(stack)), stack_(std::make_shared<Hid>(Hid::if_valid(stack))) {}

void LibraryError::restore() const {
    if (stack_->is_open()) H5Eset_current_stack(stack_->release());
}

// A program that chose its printer through HDF5's first error API cannot be asked through the second.
SilencedErrors::SilencedErrors() {
    H5Eauto_is_v2(H5E_DEFAULT, &is_v2_);
    if (is_v2_ == 0) return;
    H5Eget_auto2(H5E_DEFAULT, &print_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

SilencedErrors::~SilencedErrors() {
    if (is_v2_ != 0) H5Eset_auto2(H5E_DEFAULT, print_, data_);
}

std::size_t give_text(const std::string& text, char* buffer, std::size_t size) {
    if (buffer != nullptr && size > 0) buffer[text.copy(buffer, size - 1)] = '\0';
    return text.size();
}

std::string take_text(char* text) {
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(check(text), H5free_memory);
    return owner.get();
}

}  // namespace h5zarr
