/* libudev has no archive. hwloc takes these answers to mean that it is not there, and reads /sys.
 */
void* udev_new(void) { return 0; }
void* udev_unref(void) { return 0; }
void* udev_device_unref(void) { return 0; }
void* udev_device_new_from_subsystem_sysname(void) { return 0; }
void* udev_device_get_property_value(void) { return 0; }
