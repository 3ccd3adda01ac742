#pragma once

#define GSIG_VERSION "1.1.0"
#define GSIG_RELEASE_DATE "2026-12-26"
