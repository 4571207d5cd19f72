#include "results/history/repository.h"

#include "results/history/internal/store/follow_repository.h"

namespace gridmark {

absl::Status PlaceCommits(const std::filesystem::path& repository, std::vector<Commit>& commits,
                          std::vector<std::string>& warnings) {
  store::Lineage lineage;
  for (const Commit& commit : commits) {
    lineage.commits.push_back(
        {.key = std::ssize(lineage.commits) + 1, .name = commit.name, .is_new = true});
  }
  GM_ASSIGN_OR_RETURN(const store::Git git, store::Git::Open(repository));
  GM_RETURN_IF_ERROR(store::FollowRepository(git, /*branch=*/"", lineage, warnings));
  for (Commit& commit : commits) commit.position = -1;
  for (const Commit& placed : store::MainCommits(lineage)) {
    commits[placed.key - 1].position = placed.position;
  }
  return absl::OkStatus();
}

}  // namespace gridmark
