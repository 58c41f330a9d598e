import { type ChannelConfig, type ChannelInstallation, ChannelsStorage } from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents } from '../documents.js';
import { reader } from '../wire.js';

/** Agents that are installed on chat platforms, and the settings of each platform. */
export class SpanhouseChannels extends ChannelsStorage {
  readonly #documents: Documents;
  readonly #installations: Collection<ChannelInstallation>;
  readonly #configs: Collection<ChannelConfig>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'channels');
    this.#installations = this.#documents.collection('channelInstallations', reader({}));
    this.#configs = this.#documents.collection('channelConfigs', reader({}));
  }

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override async saveInstallation(installation: ChannelInstallation): Promise<void> {
    await this.#installations.change(installation.id, old => {
      const updatedAt = new Date();
      return { ...installation, createdAt: old?.createdAt ?? installation.createdAt ?? updatedAt, updatedAt };
    });
  }

  override getInstallation(id: string): Promise<ChannelInstallation | null> {
    return this.#installations.get(id);
  }

  /** The latest that is active, or else pending, or else failed. */
  override async getInstallationByAgent(
    platform: string,
    agentId: string,
  ): Promise<ChannelInstallation | null> {
    const found = await this.#installations.list({
      where: { platform, agentId },
      orderBy: 'updatedAt',
      direction: 'DESC',
    });
    const withStatus = (status: string): ChannelInstallation | undefined =>
      found.find(it => it.status === status);
    return withStatus('active') ?? withStatus('pending') ?? found[0] ?? null;
  }

  override getInstallationByWebhookId(webhookId: string): Promise<ChannelInstallation | null> {
    return this.#installations.first({ where: { webhookId: webhookId ?? '' } });
  }

  override listInstallations(platform: string): Promise<ChannelInstallation[]> {
    return this.#installations.list({ where: { platform }, orderBy: 'createdAt', direction: 'DESC' });
  }

  override async deleteInstallation(id: string): Promise<void> {
    await this.#installations.delete(id);
  }

  override saveConfig(config: ChannelConfig): Promise<void> {
    return this.#configs.save(config.platform, config);
  }

  override getConfig(platform: string): Promise<ChannelConfig | null> {
    return this.#configs.get(platform);
  }

  override async deleteConfig(platform: string): Promise<void> {
    await this.#configs.delete(platform);
  }
}
