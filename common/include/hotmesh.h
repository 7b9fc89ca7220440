/*
 * hotmesh.h - libhotmesh, the C interface of HotMesh. Build with `pkg-config hotmesh`.
 */
#ifndef HOTMESH_H
#define HOTMESH_H

#include <hotmesh/base.h>
#include <hotmesh/client.h>
#include <hotmesh/doctor.h>
#include <hotmesh/escalation.h>
#include <hotmesh/worker.h>
#include <hotmesh/workflow.h>

#endif
