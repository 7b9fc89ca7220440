#ifndef HOTMESH_WORKER_H
#define HOTMESH_WORKER_H

#include <hotmesh/base.h>

#endif
