// Listing, choosing and locking devices.
#include "device/driver.h"

bool hlc_can_call(const HlcDriver *driver, HlcComplaint *complaint) {
    if (driver->is_forked && complaint)
        hlc_complain(complaint,
                     "%s cannot be used in a process that was forked after its parent had used "
                     "it. Start workers with multiprocessing's \"spawn\" or \"forkserver\" method.",
                     driver->name);
    return !driver->is_forked;
}

HlcDevice *const *hlc_devices(HlcDriver *driver, HlcComplaint *complaint) {
    static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
    if (!hlc_can_call(driver, complaint)) return NULL;
    pthread_mutex_lock(&listing);
    bool succeeded = driver->is_listed = driver->is_listed || driver->list(complaint);
    pthread_mutex_unlock(&listing);
    return succeeded ? driver->devices : NULL;
}

const HlcDeviceInfo *hlc_device_info(const HlcDevice *device) {
    return &device->info;
}

HlcDriver *hlc_driver_of(const HlcDevice *device) {
    return device->driver;
}

HlcDevice *hlc_current_device(HlcDriver *driver, HlcComplaint *complaint) {
    HlcDevice *device = driver->chosen;
    if (device) return hlc_can_call(driver, complaint) ? device : NULL;
    HlcDevice *const *devices = hlc_devices(driver, complaint);
    if (!devices) return NULL;
    const char *setting = getenv("HL_GPU_DEVICE");
    char *end = NULL;
    long count = 0, number = setting && *setting ? strtol(setting, &end, 10) : 0;
    while (devices[count])
        count++;
    if (count == 0)
        hlc_complain(complaint, "%s", driver->if_none);
    else if ((end && *end) || number < 0 || number >= count)
        hlc_complain(complaint, "HL_GPU_DEVICE is \"%s\", but must be from 0 to %ld.", setting,
                     count - 1);
    else
        atomic_compare_exchange_strong(&driver->chosen, &device, devices[number]);
    return driver->chosen;
}

void hlc_choose_device(HlcDriver *driver, HlcDevice *device) {
    driver->chosen = device;
}

bool hlc_lock_device(HlcDevice *device, void *queue, HlcComplaint *complaint) {
    const HlcDriver *driver = device->driver;
    if (!hlc_can_call(driver, complaint)) return false;
    pthread_mutex_lock(&device->mutex);
    device->is_open = device->is_open || driver->open(device, complaint);
    device->queue = queue;
    if (device->is_open && (!driver->enter || driver->enter(device, complaint))) return true;
    pthread_mutex_unlock(&device->mutex);
    return false;
}

void hlc_unlock_device(HlcDevice *device) {
    hlc_leave_device(device);
    pthread_mutex_unlock(&device->mutex);
}

bool hlc_enter_device(HlcDevice *device, HlcComplaint *complaint) {
    if (!hlc_lock_device(device, NULL, complaint)) return false;
    pthread_mutex_unlock(&device->mutex);
    return true;
}

void hlc_leave_device(HlcDevice *device) {
    if (device->driver->leave) device->driver->leave();
}

bool hlc_finish(HlcDevice *device, HlcComplaint *complaint) {
    if (!hlc_enter_device(device, complaint)) return false;
    bool succeeded = device->driver->finish(device, complaint);
    hlc_leave_device(device);
    return succeeded;
}

bool hlc_order_streams(HlcDevice *device, void *earlier, void *later, HlcComplaint *complaint) {
    if (earlier == later) return true;
    if (!hlc_lock_device(device, NULL, complaint)) return false;
    bool succeeded = device->driver->order(device, earlier, later, complaint);
    hlc_unlock_device(device);
    return succeeded;
}
