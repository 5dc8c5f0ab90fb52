// A read trusts what it found in the store only once the array's document has been seen again. Locally that costs one
// system call, and follows every read that reached the store. A remote read pays a request for it only when a key was
// absent or damaged, or beside the first chunks of an array that is known from consolidated metadata.
#include "array/pool.hpp"
#include "array/state.hpp"

namespace h5zarr {

void Array::State::checked(FunctionRef<void()> read) {
    require_parents_writes();
    try {
        if (origin.source == ArrayOrigin::Source::consolidated) {
            std::exception_ptr failure;
            Pool::instance().spread_waiting(2, 0, [&](std::size_t task) {
                if (task == 1) return check_consolidated();
                try {
                    read();
                } catch (...) {
                    failure = std::current_exception();  // stale metadata is the better explanation
                }
            });
            origin.source = ArrayOrigin::Source::document;
            if (failure) std::rethrow_exception(failure);
        } else {
            read();
        }
        if (origin.may_nest_keys) try_nested_keys(read);
    } catch (const Error& error) {
        if (error.fault() == Fault::damaged) live().holdings.met_absent = true;
        check_what_was_met();
        throw;
    }
    check_what_was_met();
}

void Array::State::check_consolidated() {
    // Growth by a live writer, which keeps the entry up to date, is no fault: this reader has the older shape.
    if (live_->holdings.identity.check() == saved_shape || hierarchy->has_newer_entry(layout.path)) return;
    fail(Fault::other, "the consolidated metadata is stale: the array '", layout.path,
         "' has since grown. Run zarr.consolidate_metadata on the store");
}

void Array::State::check_what_was_met() {
    Holdings& holdings = live_->holdings;
    if (!holdings.met_stored && !holdings.met_absent) return;
    const bool met_absent = holdings.met_absent.exchange(false);
    holdings.met_stored = false;
    try {
        if (met_absent || !layout.store.is_remote()) holdings.identity.check();
    } catch (...) {
        quiet().drop_clean();
        throw;
    }
}

/// Reads again with the other separator, if no chunk was found.
void Array::State::try_nested_keys(FunctionRef<void()> read) {
    Holdings& holdings = live_->holdings;
    const auto use = [&](char separator) {
        quiet().drop_clean();
        layout.metadata.keys.separator = separator;
    };
    if (!holdings.met_stored && holdings.met_absent) {
        use('/');
        const std::shared_ptr<void> restore(nullptr, [&](void*) {
            quiet();
            origin.may_nest_keys = !holdings.met_stored;
            if (origin.may_nest_keys) use('.');
        });
        read();
    }
    if (holdings.met_stored) origin.may_nest_keys = false;
}

void Array::State::settle_separator() {
    if (!origin.may_nest_keys) return;
    bool is_nested = false;
    try {
        is_nested = std::ranges::any_of(layout.store.list(layout.path), [](const Entry& entry) {
            return entry.is_folder && entry.name.find_first_not_of("0123456789") == std::string::npos;
        });
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        const std::string first = KeyEncoding{false, '/'}.key(Shape(layout.grid.size()));
        is_nested = layout.store.version(join_key(layout.path, first)).has_value();
    }
    quiet().drop_clean();
    layout.metadata.keys.separator = is_nested ? '/' : '.';
    origin.may_nest_keys = false;
}

}  // namespace h5zarr
