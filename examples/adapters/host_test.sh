test_has_shared_memory() {
    [[ -d /dev/shm ]]
}

test_can_open_the_driver() {
    [[ -e /dev/kfd ]] || exit 77
    [[ -r /dev/kfd && -w /dev/kfd ]]
}
