// Which function answers which method and path, and in which API's words an error is told.
#pragma once

#include "server/api/service.h"
#include "server/http/router.h"

namespace bramble {

// The service must outlive it.
Site api_site(Service& service);

}  // namespace bramble
