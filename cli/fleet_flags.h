// What the commands that use a launcher share.
#pragma once

#include "cli/command.h"
#include "launchers/fleet.h"

namespace gridmark {

using FleetFlags = FleetSettings;

void AddFleetFlags(CLI::App& command, FleetFlags& flags);

}  // namespace gridmark
