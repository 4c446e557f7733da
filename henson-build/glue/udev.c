/* Stands in for libudev, which has no archive. Given these answers, hwloc reads /sys instead. */
void* udev_new(void) { return 0; }
void* udev_unref(void) { return 0; }
void* udev_device_unref(void) { return 0; }
void* udev_device_new_from_subsystem_sysname(void) { return 0; }
void* udev_device_get_property_value(void) { return 0; }
